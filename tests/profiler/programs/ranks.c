/* An MPI program in which rank 1 has twenty times the work of the others, which wait for it.
 * On a busy machine a smaller lead can be lost to the time that the others wait for a CPU. */
#include "burn.h"

#include <mpi.h>

BURNER(solve)

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    solve(rank == 1 ? 600 : 30);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

/* A plain matrix product, whose inner loop walks down a column and so misses the caches. */
#include <stdio.h>

enum { N = 400 };

static double a[N][N], b[N][N], c[N][N];

int main(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            a[i][j] = b[j][i] = i + 0.5 * j;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
    printf("%g\n", c[N / 2][N / 2]);
    return 0;
}

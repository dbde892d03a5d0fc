/* The subcommands of `tally`. Each gets its own name as argv[0], with getopt unused and messages
 * set to start with "tally NAME", and returns the exit status. main checks stdout afterwards. */
#ifndef TALLY_COMMANDS_H
#define TALLY_COMMANDS_H

int stat_main(int argc, char **argv);
int list_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int check_main(int argc, char **argv);
int record_main(int argc, char **argv);
int instrument_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);

#endif

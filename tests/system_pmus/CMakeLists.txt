tally_test(uncore SIM)
tally_test(topdown SIM)
tally_test(disabled SIM)

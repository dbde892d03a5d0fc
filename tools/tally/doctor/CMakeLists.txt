target_sources(tally PRIVATE examine.c findings.c)

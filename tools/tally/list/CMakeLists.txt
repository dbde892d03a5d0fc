target_sources(tally PRIVATE search.c view.c)

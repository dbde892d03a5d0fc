# The script `ports` runs this on other architectures.
add_executable(platforms_smoke smoke.c)
target_link_libraries(platforms_smoke PRIVATE papi Threads::Threads)
add_test(NAME platforms_smoke COMMAND platforms_smoke)

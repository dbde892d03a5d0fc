/* A test program is a list of scenes: PROGRAM SCENE [ARGUMENT]... A check that fails gives status 99. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _Exit(99)))

struct scene {
    const char *name;
    void (*play)(char **arguments);
};

/* clang-format off */
#define SCENE(name) {#name, scene_##name}
/* clang-format on */

#define SCENES_MAIN(...)                                                                                     \
    int main(int argc, char **argv)                                                                          \
    {                                                                                                        \
        static const struct scene scenes[] = {__VA_ARGS__};                                                  \
        for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {                            \
            if (strcmp(argv[1], scenes[i].name) == 0) {                                                      \
                scenes[i].play(argv + 2);                                                                    \
                return 0;                                                                                    \
            }                                                                                                \
        }                                                                                                    \
        return 2;                                                                                            \
    }

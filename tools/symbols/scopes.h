/* Telling apart the C++ functions to which GCC gives no mangled name: lambdas, and whatever else is
 * local to one file. By their own names, every lambda would be the same `operator()`. */
#pragma once

#include <elfutils/libdw.h>

/* What encloses a function, as "outer::inner::", to free. NULL if nothing does, or it is not C++. */
char *scopes_spell(Dwarf_Die *function);

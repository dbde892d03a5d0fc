/* Preloaded where the build has a sanitizer, which would end the process at CUPTI's RTLD_DEEPBIND. */
#include <dlfcn.h>

void *dlopen(const char *file, int mode)
{
    __typeof__(dlopen) *const next = dlsym(RTLD_NEXT, "dlopen");
    return next(file, mode & ~RTLD_DEEPBIND);
}

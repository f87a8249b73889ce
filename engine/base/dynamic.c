#include "engine/base/dynamic.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static int find_functions(struct dynamic_library *library, struct error *error)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_NODELETE);
    if (!handle)
        return error_set(error, ERROR_FAILED, "%s; on Debian, install %s", dlerror(), library->package);
    for (size_t i = 0; library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function)
            return error_set(error, ERROR_FAILED, "%s is too old: it lacks %s", library->file,
                             library->names[i]);
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    library->is_loaded = true;
    return 0;
}

int dynamic_load(struct dynamic_library *library, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int status = library->is_loaded ? 0 : find_functions(library, error);
    pthread_mutex_unlock(&lock);
    return status;
}

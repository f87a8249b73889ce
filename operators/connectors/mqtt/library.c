#include "operators/connectors/mqtt/library.h"

#include <pthread.h>

DYNAMIC_DEFINE(libmosquitto, MOSQUITTO_FUNCTIONS, "libmosquitto.so.1", "libmosquitto1");

static void start(void)
{
    libmosquitto.mosquitto_lib_init(); /* it can fail only on Windows */
}

int libmosquitto_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (dynamic_load(&libmosquitto_library, error))
        return ERROR_FAILED;
    pthread_once(&once, start);
    return 0;
}

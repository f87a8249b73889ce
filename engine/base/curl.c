#include "engine/base/curl.h"

#include <pthread.h>

DYNAMIC_DEFINE(libcurl, CURL_FUNCTIONS, "libcurl.so.4", "libcurl4");

static CURLcode start_result;

static void start(void)
{
    start_result = libcurl.curl_global_init(CURL_GLOBAL_DEFAULT);
}

int libcurl_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (dynamic_load(&libcurl_library, error))
        return ERROR_FAILED;
    pthread_once(&once, start);
    if (start_result != CURLE_OK)
        return error_set(error, ERROR_FAILED, "libcurl cannot start: %s",
                         libcurl.curl_easy_strerror(start_result));
    return 0;
}

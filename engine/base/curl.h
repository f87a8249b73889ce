/* The functions of libcurl that Spate uses. */
#ifndef ENGINE_BASE_CURL_H
#define ENGINE_BASE_CURL_H

#define CURL_DISABLE_TYPECHECK /* its macros cannot follow a dot */
#include <curl/curl.h>

#include "engine/base/dynamic.h"

// clang-format off
#define CURL_FUNCTIONS(X)                                                                            \
    X(curl_global_init) X(curl_free) X(curl_slist_append) X(curl_slist_free_all)                     \
    X(curl_url) X(curl_url_cleanup) X(curl_url_get) X(curl_url_set) X(curl_url_strerror)             \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo)                  \
    X(curl_easy_strerror) X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle)          \
    X(curl_multi_remove_handle) X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_info_read)     \
    X(curl_multi_strerror) X(curl_easy_perform) X(curl_easy_reset)
// clang-format on

DYNAMIC_DECLARE(libcurl, CURL_FUNCTIONS);

int libcurl_load(struct error *error) MUST_CHECK;

#endif

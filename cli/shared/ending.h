/* What commands say once a topology has ended. */
#ifndef CLI_SHARED_ENDING_H
#define CLI_SHARED_ENDING_H

#include "cli/shared/remote.h"

struct ending_options {
    bool json;
    const char *status_file;
};

/* For commands whose standard output may hold rows. */
#define ENDING_FLAGS(options, member)                                                                        \
    {.name = "json",                                                                                         \
     .type = FLAG_SWITCH,                                                                                    \
     .offset = offsetof(options, member) + offsetof(struct ending_options, json),                            \
     .help = "Print the final status as JSON, on a last line after any rows"},                               \
    {                                                                                                        \
        .name = "status-file", .type = FLAG_TEXT,                                                            \
        .offset = offsetof(options, member) + offsetof(struct ending_options, status_file), .value = "FILE", \
        .help = "Write the final status to FILE as JSON"                                                     \
    }

/* Takes the answer to a `wait` or a `stop`. Prints the closing summary on standard error, and the status
 * where `options` asks for it. `elapsed_ns` is 0 if it is not known. */
int ending_report(const Spate__Reply *reply, const struct ending_options *options, int64_t elapsed_ns,
                  struct error *error) MUST_CHECK;

/* Sends a `wait` or a `stop` and reports its answer, which only success gives. */
int ending_await(const struct remote_options *options, Spate__Request *request, Spate__Reply **reply,
                 struct error *error) MUST_CHECK;

/* The topology's failure, or 0 if it finished or was stopped. */
int ending_result(const Spate__Reply *reply, struct error *error) MUST_CHECK;

/* Prints a status, or writes it, as `options` says. */
int status_deliver(json_t *status, const struct ending_options *options, struct error *error) MUST_CHECK;

#endif

/* What the commands that talk to a coordinator share. */
#ifndef CLI_SHARED_REMOTE_H
#define CLI_SHARED_REMOTE_H

#include <jansson.h>

#include "cli/command.h"
#include "cli/output.h"
#include "engine/net/client.h"
#include "engine/net/request.h"

#define CLUSTER_FLAG(options, member)                                                               \
    {                                                                                               \
        .name = "cluster", .type = FLAG_TEXT, .offset = offsetof(options, member), .value = "FILE", \
        .help = "Your key file (default: $SPATE_CLUSTER, else that of your `spate up`)"             \
    }

/* The options of a command that has only --cluster, or that and --json. */
struct remote_options {
    const char *cluster;
    bool json;
};

extern const struct flag remote_flags[], remote_report_flags[];

/* The file that `flag`, the value of --cluster, names, or else $SPATE_CLUSTER; NULL if neither does. */
const char *remote_named_key(const char *flag);

/* Reads the named key file, or else that of the user's `spate up`. */
int remote_read_key(const char *flag, struct keyfile *key, struct error *error) MUST_CHECK;
int remote_connect(const char *flag, struct client **client, struct error *error) MUST_CHECK;

/* One request on a connection of its own, as client_call. */
int remote_call(const char *flag, Spate__Request *request, Spate__Reply **reply,
                struct error *error) MUST_CHECK;

/* The same for one that waits on the named topology. If that takes long, it says so on standard error. */
int remote_await(const char *flag, Spate__Request *request, const char *topology, Spate__Reply **reply,
                 struct error *error) MUST_CHECK;

/* The caller releases the value. */
int reply_json(const Spate__Reply *reply, json_t **value, struct error *error) MUST_CHECK;
int client_ask(struct client *client, Spate__Request *request, json_t **answer,
               struct error *error) MUST_CHECK;

/* For an answer that is a JSON value on each line. */
int reply_each_line(const Spate__Reply *reply, void (*visit)(void *context, const json_t *value),
                    void *context, struct error *error) MUST_CHECK;

/* Sends the request and prints the answer: as it is under --json, and otherwise through `print`. */
int remote_report(const struct remote_options *options, Spate__Request *request,
                  void (*print)(json_t *answer, FILE *stream), struct error *error) MUST_CHECK;

/* A member of a JSON object. One that is absent or null reads as "" or as 0. */
const char *member_text(const json_t *object, const char *name);
int64_t member_int(const json_t *object, const char *name);
double member_number(const json_t *object, const char *name);
struct label member_time(const json_t *object, const char *name); /* to the second */

#endif

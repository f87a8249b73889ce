/* What the files of the HTTP API share. */
#ifndef COORDINATOR_HTTP_INTERNAL_H
#define COORDINATOR_HTTP_INTERNAL_H

#include <microhttpd.h>
#include <sys/queue.h>

#include "coordinator/clock.h"
#include "coordinator/history/recorder.h"
#include "coordinator/http/api.h"
#include "coordinator/http/packer.h"
#include "coordinator/http/server.h"
#include "coordinator/http/site.h"
#include "engine/base/memory.h"
#include "engine/data/json_value.h"
#include "engine/net/request.h"

enum {
    API_MAX_BODY_BYTES = 1 << 20,
    API_MAX_SUBMISSION_BYTES = 64 << 20,
    API_MAX_SUBMISSIONS = 4, /* at once */
    API_MAX_WATCHERS = 64,   /* of an end or a log, so that they leave connections to others */
    API_PATH_NAMES = 2,
};

struct api {
    struct api_config config;
    struct core *core;
    struct site site;
    struct server *server;
    struct recorder recorder;
    uint64_t route_mark; /* the first half of the routes of its requests */
    LIST_HEAD(, inquiry) inquiries;
};

struct inquiry;

/* Answers, asks the core, or returns an error to answer with. */
typedef int endpoint_handler(struct inquiry *inquiry, struct error *error);

/* Turns the core's reply into the answer, and must not call the core. */
typedef void reply_presenter(struct inquiry *inquiry, const Spate__Reply *reply);

enum parameter_type {
    PARAMETER_TEXT,
    PARAMETER_NUMBER, /* whole */
    PARAMETER_SWITCH,
    PARAMETER_TEXT_LIST,
    PARAMETER_TEXT_MAP,
};

/* In the query of a GET, and in the JSON body of the other methods. */
struct parameter {
    const char *name; /* NULL ends the table */
    enum parameter_type type;
    bool is_required;
    int64_t minimum, maximum;
};

/* Only an admin may use a method other than GET. */
struct endpoint {
    const char *method; /* NULL ends the table */
    const char *path;   /* with names in braces */
    endpoint_handler *handle;
    const struct parameter *parameters; /* may be NULL */
    bool is_public;
    bool takes_any_key; /* the body is a map of texts */
    bool is_submission;
};

/* A request that has been let in. */
struct inquiry {
    LIST_ENTRY(inquiry) link;
    struct api *api;
    struct exchange *exchange;
    const struct endpoint *endpoint;
    struct arena arena;
    char *token; /* NULL on a public endpoint */
    struct bearer bearer;
    char *names[API_PATH_NAMES]; /* from the path */
    json_t *input;               /* the parameters, checked */

    bool names_topology;
    uint64_t topology; /* its id, or 0 if there is none of that name */

    uint64_t call; /* the id of its request to the core, or 0 */
    int64_t asked_ns;
    bool is_watcher;
    reply_presenter *present;
    json_t *kept;          /* for the presenter */
    struct packer *packer; /* or NULL */
};

/* ---- endpoints.c ---- */

extern const struct endpoint endpoints[];

/* Fills in the endpoint and the names. Otherwise it returns false, and `allowed` gets the path's methods. */
bool endpoints_match(struct inquiry *inquiry, const char *method, const char *path, struct buffer *allowed);

/* ---- input.c ---- */

/* NULL if an escape is incomplete or stands for a zero. */
char *input_unescape(struct arena *arena, const char *text, size_t size);
int input_read(struct inquiry *inquiry, struct error *error) MUST_CHECK;

char *input_text(const struct inquiry *inquiry, const char *name); /* or NULL */
int64_t input_number(const struct inquiry *inquiry, const char *name, int64_t fallback);
bool input_switch(const struct inquiry *inquiry, const char *name);
int input_base64(const struct inquiry *inquiry, const char *name, struct buffer *bytes,
                 struct error *error) MUST_CHECK;

/* ---- calls.c ---- */

/* Returns 0, for a handler to return. */
int inquiry_ask(struct inquiry *inquiry, Spate__Request *request, reply_presenter *present);

/* The same for a request that may wait without end. */
int inquiry_watch(struct inquiry *inquiry, Spate__Request *request, reply_presenter *present);
unsigned status_of_error(enum error_code code);
void inquiry_fail(struct inquiry *inquiry, enum error_code code, const char *message);
int inquiry_answer_text(struct inquiry *inquiry, const char *json);
void inquiries_tick(struct api *api);

/* The reply's JSON, or {}. */
reply_presenter present_json;

/* ---- The handlers, by file ---- */

/* looks.c */
endpoint_handler serve_health, serve_openapi, serve_session, serve_workers, serve_list, serve_status,
    serve_events, serve_logs, serve_wait, serve_samples;

/* playback.c */
endpoint_handler serve_history, serve_frame;

/* changes.c */
endpoint_handler serve_scale, serve_set, serve_move, serve_drain, serve_pause, serve_resume, serve_stop,
    serve_savepoint, serve_policy;

/* administration.c */
endpoint_handler serve_token, serve_invite, serve_revoke, serve_backup, serve_reload;

/* submission.c */
endpoint_handler serve_submit;

/* metrics.c */
endpoint_handler serve_metrics;

#endif

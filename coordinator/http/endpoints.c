/* Every path but the dashboard's files. A test compares this table with openapi.json. */
#include "coordinator/http/internal.h"

#define API "/api/v1"
#define TOPOLOGY API "/topologies/{topology}"
#define OPERATOR TOPOLOGY "/operators/{operator}"

// clang-format off
#define TAKES(...) .parameters = (const struct parameter[]){__VA_ARGS__, {0}}
#define REQUIRED .is_required = true
#define TEXT(name_) .name = (name_), .type = PARAMETER_TEXT
#define SWITCH(name_) .name = (name_), .type = PARAMETER_SWITCH
#define NUMBER(name_, least, most) .name = (name_), .type = PARAMETER_NUMBER, .minimum = (least), .maximum = (most)
#define COUNTER(name_) NUMBER(name_, 0, INT64_MAX)

const struct endpoint endpoints[] = {
    {"GET", "/healthz", serve_health, .is_public = true},
    {"GET", "/metrics", .handle = serve_metrics},
    {"GET", API "/openapi.json", .handle = serve_openapi},
    {"GET", API "/session", .handle = serve_session},
    {"POST", API "/tokens", serve_token, TAKES({SWITCH("viewer")}, {TEXT("expires")})},
    {"POST", API "/members", serve_invite, TAKES({TEXT("name"), REQUIRED}, {TEXT("role"), REQUIRED}, {TEXT("public_key")})},
    {"DELETE", API "/members/{member}", .handle = serve_revoke},
    {"POST", API "/backup", serve_backup, TAKES({TEXT("folder"), REQUIRED})},
    {"POST", API "/reload", .handle = serve_reload},

    {"GET", API "/workers", .handle = serve_workers},
    {"POST", API "/workers/{worker}/drain", serve_drain, TAKES({SWITCH("undo")})},

    {"GET", API "/topologies", .handle = serve_list},
    {"POST", API "/topologies", serve_submit, .is_submission = true,
     TAKES({TEXT("topology")}, {.name = "params", .type = PARAMETER_TEXT_MAP}, {TEXT("folder")}, {TEXT("package")},
           {TEXT("from")}, {SWITCH("replace")}, {SWITCH("dry_run")}, {.name = "drop", .type = PARAMETER_TEXT_LIST})},
    {"GET", TOPOLOGY, .handle = serve_status},
    {"GET", TOPOLOGY "/events", .handle = serve_events},
    {"GET", TOPOLOGY "/logs", serve_logs, TAKES({COUNTER("cursor")}, {SWITCH("follow")})},
    {"GET", TOPOLOGY "/wait", .handle = serve_wait},
    {"GET", TOPOLOGY "/history", serve_history, TAKES({COUNTER("from")}, {COUNTER("to")}, {NUMBER("points", 1, 2000)})},
    {"GET", TOPOLOGY "/frame", serve_frame, TAKES({COUNTER("at")})},
    {"POST", TOPOLOGY "/pause", .handle = serve_pause},
    {"POST", TOPOLOGY "/resume", serve_resume, TAKES({SWITCH("accept_loss")})},
    {"POST", TOPOLOGY "/savepoint", .handle = serve_savepoint},
    {"POST", TOPOLOGY "/stop", .handle = serve_stop},

    {"GET", OPERATOR "/samples", serve_samples, TAKES({COUNTER("cursor")}, {SWITCH("rejected")})},
    {"POST", OPERATOR "/scale", serve_scale, TAKES({NUMBER("parallelism", 1, INT32_MAX), REQUIRED})},
    {"POST", OPERATOR "/move", serve_move, TAKES({TEXT("worker"), REQUIRED})},
    {"POST", OPERATOR "/set", serve_set, .takes_any_key = true},
    {"POST", OPERATOR "/policy", serve_policy, TAKES({TEXT("provider"), REQUIRED}, {TEXT("change")})},
    {0},
};
// clang-format on

static bool match_path(struct inquiry *inquiry, const char *pattern, const char *path)
{
    char **name = inquiry->names;
    while (*pattern == '{' || (*pattern && *pattern == *path)) {
        if (*pattern != '{') {
            pattern++;
            path++;
            continue;
        }
        size_t size = strcspn(path, "/");
        if (size == 0 || !(*name++ = input_unescape(&inquiry->arena, path, size)))
            return false;
        pattern += strcspn(pattern, "/");
        path += size;
    }
    return !*pattern && !*path;
}

bool endpoints_match(struct inquiry *inquiry, const char *method, const char *path, struct buffer *allowed)
{
    for (const struct endpoint *endpoint = endpoints; endpoint->method; endpoint++) {
        if (!match_path(inquiry, endpoint->path, path))
            continue;
        if (strcmp(endpoint->method, method) == 0) {
            inquiry->endpoint = endpoint;
            return true;
        }
        buffer_printf(allowed, "%s%s", allowed->size ? ", " : "", endpoint->method);
    }
    return false;
}

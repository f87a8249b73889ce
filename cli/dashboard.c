#include "cli/shared/remote.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

struct options {
    struct remote_options remote;
    bool is_viewer, is_bare;
    int64_t lifetime_ns;
};

static void print_address(json_t *answer, FILE *stream)
{
    log_line("Whoever has this address has the role %s until %s:", member_text(answer, "role"),
             member_time(answer, "expires").text);
    fprintf(stream, "%s\n", member_text(answer, "url"));
}

static void print_token(json_t *answer, FILE *stream)
{
    fprintf(stream, "%s\n", member_text(answer, "token"));
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct options *options = parsed;
    Spate__Request__Token token = SPATE__REQUEST__TOKEN__INIT;
    token.has_is_viewer = token.is_viewer = options->is_viewer;
    token.has_lifetime_ns = options->lifetime_ns != 0;
    token.lifetime_ns = options->lifetime_ns;
    return remote_report(&options->remote, REQUEST(TOKEN, .token = &token),
                         options->is_bare ? print_token : print_address, error);
}

static const struct flag flags[] = {
    {.name = "viewer",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, is_viewer),
     .help = "Give a token that can only look, whatever your role"},
    {.name = "expires",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, lifetime_ns),
     .value = "DURATION",
     .minimum = SECOND_NS,
     .maximum = SECOND_NS * 86400 * 3650,
     .help = "How long the token lasts; only an admin may ask for more (default: 7d)"},
    {.name = "token",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, is_bare),
     .help = "Print only the token, for the API and Prometheus"},
    CLUSTER_FLAG(struct options, remote.cluster),
    JSON_FLAG(struct options, remote.json),
    {0},
};

const struct command dashboard_command = {
    .name = "dashboard",
    .summary = "Print the dashboard's address, with a token",
    .details =
        "The token has your role, and also opens the HTTP API and /metrics. It stops working when your\n"
        "key is revoked.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};

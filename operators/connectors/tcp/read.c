/* The `tcp-read` spout: takes lines from the clients of a port. */
#include "operators/connectors/common/connector.h"
#include "operators/connectors/tcp/lines.h"
#include "operators/connectors/tcp/server.h"

struct tcp_reader {
    struct spooled_spout spooled;
    struct tcp_server *server;
};

static int plan(spate_plan *plan, void *untyped)
{
    struct tcp_read_options *options = untyped;
    const struct payload_options *payload = &options->spooled.payload;
    if (payload->whole)
        return spate_plan_error(plan, spate_plan_option(plan, "whole"),
                                "tcp-read takes each line by itself, so `whole` does not apply");
    if (payload->format.format == FORMAT_SEALED)
        return spate_plan_error(plan, spate_plan_option(plan, "format"),
                                "tcp-read takes each line by itself; send the format sealed to an http-read");
    spate_plan_guarantee(
        plan, SPATE_AT_MOST_ONCE,
        spate_plan_has_checkpoints(plan)
            ? "lines are not acknowledged, so a crash loses those that have not reached the spool"
            : "without checkpoints, a line leaves the spool as soon as it is read");
    return listener_plan(plan, &options->listener) ? SPATE_FAILED
                                                   : spooled_plan(plan, &options->spooled, tcp_lines_kinds);
}

static int prepare(spate_task *task)
{
    struct tcp_reader *reader = spate_context(task);
    if (spooled_prepare(task))
        return SPATE_FAILED;
    reader->server = tcp_server_new(task, spate_options(task), reader->spooled.spool);
    return reader->server ? SPATE_OK : SPATE_FAILED;
}

static void cleanup(spate_task *task)
{
    struct tcp_reader *reader = spate_context(task);
    spooled_stop(task);
    tcp_server_free(reader->server);
    spooled_cleanup(task);
}

#define AT(member) offsetof(struct tcp_read_options, member)

static const spate_option options[] = {
    LISTENER_OPTIONS(AT(listener)),
    {"handshake_timeout", SPATE_OPTION_DURATION, AT(handshake_timeout_ns), .fallback = "30s",
     .minimum = "10ms", .maximum = "1h", .help = "How long a client may take to set up TLS."},
    {"line_size", SPATE_OPTION_SIZE, AT(line_size), .fallback = "1MiB", .minimum = "1KiB", .maximum = "16MiB",
     .help = "The longest line; a longer one is rejected."},
    SPOOLED_OPTIONS("peer or received"),
    {0},
};

CONNECTOR_SPOUT(tcp_read, "tcp-read", SPOOLED_SPOUT_MEMBERS,
                .summary = "Takes the lines that clients send to a TCP port", .options = options,
                .options_size = sizeof(struct tcp_read_options), .context_size = sizeof(struct tcp_reader),
                .plan = plan, .prepare = prepare, .cleanup = cleanup);

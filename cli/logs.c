#include "cli/output.h"
#include "cli/shared/log_reader.h"

struct options {
    bool follows;
    bool rows_only;
    const char *cluster;
    bool json;
};

static bool holds_rows(const Spate__LogChunk *chunk)
{
    return chunk->stream == SPATE__LOG_CHUNK__STREAM__ROWS;
}

static void print_json_lines(const Spate__LogChunk *chunk)
{
    const char *line = (const char *)chunk->text.data;
    for (size_t left = chunk->text.len; left > 0;) {
        const char *line_break = memchr(line, '\n', left);
        size_t size = line_break ? (size_t)(line_break - line) : left;
        print_json(json_pack("{s:s, s:o}", "kind", holds_rows(chunk) ? "row" : "message", "text",
                             json_text_sized(line, size)),
                   stdout);
        size += line_break != NULL;
        line += size;
        left -= size;
    }
}

static void print_chunk(const void *parsed, const Spate__LogChunk *chunk)
{
    const struct options *options = parsed;
    if (options->rows_only && !holds_rows(chunk))
        return;
    if (options->json)
        print_json_lines(chunk);
    else
        log_print_chunk(chunk, stdout);
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct client *client;
    int status = remote_connect(options->cluster, &client, error);
    if (status)
        return status;
    struct log_reader reader = {.follows = options->follows, .print = print_chunk, .context = options};
    status = log_read(&reader, client, TARGET(arguments[0]), error);
    client_free(client);
    return status;
}

static const struct flag flags[] = {
    {.name = "follow",
     .letter = 'f',
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, follows),
     .help = "Go on printing until the topology ends"},
    {.name = "rows",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, rows_only),
     .help = "Print only the rows, and no messages"},
    CLUSTER_FLAG(struct options, cluster),
    JSON_FLAG(struct options, json),
    {0},
};

const struct command logs_command = {
    .name = "logs",
    .arguments = "NAME",
    .summary = "Print a topology's messages, and the rows that it wrote to \"-\"",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};

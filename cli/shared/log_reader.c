#include "cli/shared/log_reader.h"

#include <unistd.h>

#include "cli/output.h"
#include "engine/base/log.h"
#include "engine/data/convert.h"

/* Line breaks and tabs stay. */
static void append_for_terminal(struct buffer *shown, spate_string bytes)
{
    struct buffer text = {0};
    utf8_append_repaired(&text, bytes);
    for (size_t start = 0, at = 0; start < text.size; at++) {
        if (at < text.size && text.data[at] != '\n' && text.data[at] != '\t')
            continue;
        buffer_append_printable(shown, text.data + start, at - start);
        buffer_append(shown, text.data + at, at < text.size);
        start = at + 1;
    }
    buffer_fini(&text);
}

void log_print_chunk(const Spate__LogChunk *chunk, FILE *stream)
{
    if (!isatty(fileno(stream))) {
        fwrite(chunk->text.data, 1, chunk->text.len, stream);
        return;
    }
    struct buffer shown = {0};
    append_for_terminal(&shown, spate_bytes(chunk->text.data, chunk->text.len));
    flockfile(stderr); /* which keeps a progress bar from coming back meanwhile */
    log_show_passing_line(NULL);
    fputs(buffer_text(&shown), stream);
    funlockfile(stderr);
    buffer_fini(&shown);
}

static int print_page(struct log_reader *reader, const Spate__LogPage *page, struct error *error)
{
    if (page->skipped_bytes)
        log_line("spate: the log had reached its limit and dropped %s here",
                 format_size_rounded(page->skipped_bytes).text);
    reader->skipped_bytes += page->skipped_bytes;
    for (size_t i = 0; i < page->n_chunks; i++) {
        reader->print(reader->context, page->chunks[i]);
        int status = output_flush(error);
        if (status)
            return status;
    }
    return 0;
}

int log_read(struct log_reader *reader, struct client *client, const Spate__Target *target,
             struct error *error)
{
    Spate__Target pinned = *target;
    Spate__Request__Logs logs = SPATE__REQUEST__LOGS__INIT;
    logs.target = &pinned;
    logs.follow = reader->follows;
    if (reader->follows)
        client_outlast_restarts(client);
    for (;;) {
        Spate__Reply *reply;
        int status = client_call(client, REQUEST(LOGS, .logs = &logs), &reply, error);
        if (status)
            return status;
        const Spate__LogPage *page = reply->page;
        status = page ? print_page(reader, page, error)
                      : error_set(error, ERROR_FAILED, "the coordinator's answer holds no log");
        bool is_done = status || page->is_end || (page->is_caught_up && !reader->follows);
        if (!is_done) {
            logs.cursor = page->cursor;
            pinned.has_id = reply->has_topology_id;
            pinned.id = reply->topology_id;
        }
        client_reply_free(reply);
        if (is_done)
            return status;
    }
}

/* The streams that are published on this worker, as their ledgers have them. */
#include <dirent.h>
#include <inttypes.h>

#include "engine/base/log.h"
#include "engine/crypto/keys.h"
#include "engine/data/convert.h"
#include "engine/data/json_value.h"
#include "worker/node/internal.h"

enum {
    MAX_SCHEMA_BYTES = 5000 /* a longer one is left out of the manifest, which must fit one packet */
};

static void close_segments(struct station *station, const struct local_stream *stream)
{
    for (size_t i = 0; i < COUNT_OF(station->open_segments); i++) {
        if (station->open_segments[i].stream == stream) {
            ledger_segment_close(&station->open_segments[i].files);
            station->open_segments[i].stream = NULL;
        }
    }
}

static struct ledger_segment *segment_for(struct local_stream *stream, uint64_t number)
{
    struct station *station = stream->station;
    size_t count = COUNT_OF(station->open_segments);
    for (size_t i = 0; i < count; i++)
        if (station->open_segments[i].stream == stream &&
            station->open_segments[i].files.number == number / LEDGER_SEGMENT_ELEMENTS)
            return &station->open_segments[i].files;
    size_t taken = station->next_open_segment++ % count;
    ledger_segment_close(&station->open_segments[taken].files);
    station->open_segments[taken].stream = stream;
    return &station->open_segments[taken].files;
}

static void wake_demands(struct local_stream *stream, uint64_t end)
{
    for (struct ring *link = stream->demands.next, *next; link != &stream->demands; link = next) {
        next = link->next;
        struct demand *demand = CONTAINER_OF(link, struct demand, link);
        if (demand->number < end) {
            ring_leave(link);
            agenda_add(stream->station, &demand->resume);
        }
    }
}

static void unlist(struct local_stream *stream)
{
    struct station *station = stream->station;
    if (!stream->head.name)
        return;
    item_table_remove(&station->stream_table, &stream->item);
    forget_stream(station, stream->head.name);
    ledger_head_fini(&stream->head);
    close_segments(station, stream);
    wake_demands(stream, UINT64_MAX);
    agenda_add(station, station->on_news);
}

/* Takes the head. */
static void enlist(struct local_stream *stream, struct ledger_head *head)
{
    struct station *station = stream->station;
    stream->name.size = 0;
    if (name_from_plain_uri(spate_text(head->name), &stream->name, NULL) ||
        item_table_find(&station->stream_table, buffer_view(&stream->name))) {
        ledger_head_fini(head); /* a copy that someone has made beside it */
        return;
    }
    stream->head = *head;
    item_table_add(&station->stream_table, &stream->item, buffer_view(&stream->name));
    pending_dispatch_unrouted(station);
    agenda_add(station, station->on_news);
}

/* The key's id changes with the readers and the public functions, and in a folder that was made anew. */
static bool is_continued_by(const struct ledger_head *head, const struct ledger_head *later)
{
    return head->name && later->name && strcmp(head->name, later->name) == 0 &&
           strcmp(head->policy.key_id, later->policy.key_id) == 0;
}

static void refresh(struct station *station, struct chore *chore)
{
    struct local_stream *stream = CONTAINER_OF(chore, struct local_stream, refresh);
    bool is_open = ledger_is_locked(stream->folder); /* first, so that a closed one's head is its last */
    struct ledger_head head;
    struct error error;
    bool is_damaged = ledger_head_read(stream->folder, &head, &error) != 0;
    if (is_damaged && !stream->is_damaged)
        log_line("a named stream is not served: %s", error.message);
    stream->is_damaged = is_damaged;
    if (is_open != stream->is_open || (!is_open && head.bounds.next != stream->head.bounds.next))
        agenda_add(station, station->on_news);
    stream->is_open = is_open;
    if (is_continued_by(&stream->head, &head)) {
        if (head.bounds.oldest / LEDGER_SEGMENT_ELEMENTS !=
            stream->head.bounds.oldest / LEDGER_SEGMENT_ELEMENTS)
            close_segments(station, stream); /* or the disk would not get them back */
        ledger_head_fini(&stream->head);
        stream->head = head;
        wake_demands(stream, head.bounds.next);
        return;
    }
    unlist(stream);
    if (head.name)
        enlist(stream, &head);
}

static void on_stream_change(uv_fs_event_t *watch, const char *file, int events, int status)
{
    (void)events;
    (void)status;
    struct local_stream *stream = CONTAINER_OF(watch, struct local_stream, watch);
    if (!file || strcmp(file, LEDGER_HEAD_FILE) == 0)
        agenda_add(stream->station, &stream->refresh);
}

static void on_closed(uv_handle_t *watch)
{
    struct local_stream *stream = CONTAINER_OF(watch, struct local_stream, watch);
    buffer_fini(&stream->name);
    free(stream->folder);
    free(stream);
}

static void remove_all(struct ring *streams)
{
    for (struct ring *link; (link = ring_take(streams));) {
        struct local_stream *stream = CONTAINER_OF(link, struct local_stream, link);
        unlist(stream);
        ring_leave(&stream->refresh.link);
        uv_close((uv_handle_t *)&stream->watch, on_closed);
    }
}

static struct local_stream *provide_stream(struct station *station, struct ring *known, const char *entry,
                                           uint64_t inode)
{
    size_t root_size = strlen(station->stream_root) + 1;
    for (struct ring *link = known->next; link != known; link = link->next) {
        struct local_stream *stream = CONTAINER_OF(link, struct local_stream, link);
        if (stream->inode == inode && strcmp(stream->folder + root_size, entry) == 0)
            return stream;
    }
    struct local_stream *stream = memory_new(1, sizeof *stream);
    stream->station = station;
    stream->folder = string_format("%s/%s", station->stream_root, entry);
    stream->inode = inode;
    ring_init(&stream->link);
    ring_init(&stream->demands);
    chore_init(&stream->refresh, refresh);
    uv_fs_event_init(&station->loop, &stream->watch);
    uv_fs_event_start(&stream->watch, on_stream_change, stream->folder, 0);
    return stream;
}

/* It is also called every second, which notices a publisher's end, and stands in where there is no inotify.
 */
void shelf_scan(struct station *station)
{
    DIR *listing = opendir(station->stream_root);
    if (!listing)
        return;
    struct ring known;
    ring_move(&station->streams, &known);
    size_t count = 0;
    for (const struct dirent *entry; count < (size_t)2 * LEDGER_MAX_COUNT && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.')
            continue;
        struct local_stream *stream = provide_stream(station, &known, entry->d_name, entry->d_ino);
        ring_append(&station->streams, &stream->link);
        if (!stream->head.name || stream->is_open || !uv_is_active((uv_handle_t *)&stream->watch))
            agenda_add(station, &stream->refresh);
        count++;
    }
    closedir(listing);
    remove_all(&known);
}

static void scan(struct station *station, struct chore *chore)
{
    (void)chore;
    shelf_scan(station);
}

static void on_root_change(uv_fs_event_t *watch, const char *file, int events, int status)
{
    (void)file;
    (void)events;
    (void)status;
    struct station *station = CONTAINER_OF(watch, struct station, root_watch);
    agenda_add(station, &station->scan);
}

void shelf_open(struct station *station)
{
    chore_init(&station->scan, scan);
    uv_fs_event_start(&station->root_watch, on_root_change, station->stream_root, 0);
    shelf_scan(station);
    /* The first report must have them all, or the coordinator would forget their numbers. */
    for (struct ring *link = station->streams.next; link != &station->streams; link = link->next)
        refresh(station, &CONTAINER_OF(link, struct local_stream, link)->refresh);
}

void shelf_close(struct station *station)
{
    remove_all(&station->streams);
    item_table_fini(&station->stream_table);
}

struct local_stream *shelf_find(const struct station *station, spate_string name)
{
    struct table_item *item = item_table_find(&station->stream_table, name);
    return item && !item_table_find(&station->cluster_routes, name)
               ? CONTAINER_OF(item, struct local_stream, item)
               : NULL;
}

bool shelf_read(struct local_stream *stream, uint64_t number, struct answer *answer)
{
    const struct ledger_head *head = &stream->head;
    if (number >= head->bounds.next)
        return false;
    struct error error;
    answer_set(answer, REFUSAL_NONE, spate_text(""));
    if (number >= head->bounds.oldest || (number == 0 && head->first == 0)) {
        if (!ledger_read(stream->folder, head, segment_for(stream, number), number, &answer->text, &error))
            return true;
        refresh(stream->station, &stream->refresh); /* it may have been trimmed since */
    }
    if (!head->name)
        answer_refuse(answer, REFUSAL_NO_ROUTE, "the stream has been removed");
    else if (number < head->bounds.oldest)
        answer_refuse(answer, REFUSAL_GONE, "element %" PRIu64 " of %s is gone; the oldest is %" PRIu64,
                      number, head->name, head->bounds.oldest);
    else
        answer_refuse(answer, REFUSAL_UNREACHABLE, "%s cannot read element %" PRIu64 " of %s from its disk",
                      stream->station->worker, number, head->name);
    return true;
}

struct grant shelf_grant(const struct local_stream *stream, spate_string key_id)
{
    struct grant grant = {.policy = stream->head.policy};
    memset(grant.policy.key_id, 0, sizeof grant.policy.key_id);
    memcpy(grant.policy.key_id, key_id.data, MIN_OF(key_id.size, STREAM_KEY_ID_BYTES));
    derive_secret(spate_bytes(stream->station->identity.seed, NDN_KEY_BYTES),
                  (const char *[]){"stream key", stream->head.name, grant.policy.key_id}, 3, grant.key,
                  sizeof grant.key);
    return grant;
}

void shelf_append_details(const struct local_stream *stream, struct buffer *members)
{
    const struct ledger_head *head = &stream->head;
    uint64_t count = head->bounds.next - head->first;
    char text[FORMATTED_BYTES];
    if (count > 0)
        buffer_printf(members, ",\"start_time\":\"%.*s\"", (int)format_time(text, head->first_time), text);
    else
        buffer_append_text(members, ",\"start_time\":null");
    double seconds = ((double)head->latest_time - (double)head->first_time) / (double)SECOND_NS;
    if (count > 1)
        buffer_printf(members, ",\"interval\":%.*s", (int)format_float(text, seconds / (double)(count - 1)),
                      text);
    else
        buffer_append_text(members, ",\"interval\":null");
    char *schema = json_compact(head->schema);
    buffer_printf(members, ",\"schema\":%s,\"private\":%s",
                  strlen(schema) <= MAX_SCHEMA_BYTES ? schema : "null",
                  head->policy.reader_count ? "true" : "false");
    free(schema);
}

/* Which worker has each named stream. A name outlasts its worker, so that its numbers are not used again. */
#include <stdio.h>

#include "coordinator/core/naming.h"

static struct named_stream *add_stream(struct core *core, const char *name)
{
    struct named_stream *stream = memory_new(1, sizeof *stream);
    stream->name = string_copy(name);
    index_add(&core->naming->streams, stream->name, stream);
    return stream;
}

static void remember(void *context, const struct store_stream *stored)
{
    struct named_stream *stream = add_stream(context, stored->name);
    snprintf(stream->worker, sizeof stream->worker, "%s", stored->worker);
    stream->next = stored->next;
    stream->was_open = stored->was_open;
    stream->is_orphaned = stored->is_orphaned;
    stream->is_lost = true;
}

int named_streams_load(struct core *core, struct error *error)
{
    return core->store->read_streams(core->store, remember, core, error);
}

static void forget_changes(struct naming *naming)
{
    for (size_t i = 0; i < naming->streams.count; i++)
        ((struct named_stream *)naming->streams.entries[i].item)->is_unsaved = false;
    for (size_t i = 0; i < naming->dropped_count; i++)
        free(naming->dropped[i]);
    free(naming->dropped);
    naming->dropped = NULL;
    naming->dropped_count = 0;
    naming->has_unsaved = naming->is_save_urgent = false;
}

int named_streams_save(struct core *core, struct error *error)
{
    struct naming *naming = core->naming;
    if (!naming->has_unsaved)
        return 0;
    struct store_stream *changes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < naming->dropped_count; i++)
        ARRAY_PUSH(changes, count)->name = naming->dropped[i];
    for (size_t i = 0; i < naming->streams.count; i++) {
        const struct named_stream *stream = naming->streams.entries[i].item;
        if (stream->is_unsaved)
            *ARRAY_PUSH(changes, count) = (struct store_stream){stream->name, stream->worker, stream->next,
                                                                stream->was_open, stream->is_orphaned};
    }
    int status = core->store->save_streams(core->store, changes, count, error);
    free(changes);
    if (status == 0)
        forget_changes(naming);
    return status;
}

void named_streams_free(struct core *core)
{
    struct naming *naming = core->naming;
    forget_changes(naming);
    for (size_t i = 0; i < naming->streams.count; i++) {
        struct named_stream *stream = naming->streams.entries[i].item;
        free(stream->name);
        free(stream);
    }
    index_fini(&naming->streams);
}

static bool is_owned_by(const struct named_stream *stream, const char *worker)
{
    return !stream->is_orphaned && strcmp(stream->worker, worker) == 0;
}

struct named_stream *named_stream_of(const struct core *core, const struct worker_link *worker,
                                     const char *name)
{
    struct named_stream *stream = index_find(&core->naming->streams, name);
    return stream && is_owned_by(stream, worker->name) ? stream : NULL;
}

static void note_more_than_numbers(struct core *core)
{
    core->naming->has_unsaved = core->naming->is_save_urgent = true;
    directory_note_change(core);
}

/* At the same number, one that is publishing goes before one that is not, and one that is here before one
 * that is lost, unless only the lost one may have gone further. A worker that was invited again, as by each
 * `spate up`, gets back what it still has. */
static bool outbids(const char *worker, const Spate__NodeReport__Stream *claim,
                    const struct named_stream *stream)
{
    if (claim->next != stream->next)
        return claim->next > stream->next;
    if (strcmp(stream->worker, worker) == 0)
        return true;
    return !claim->is_open == !stream->was_open ? stream->is_lost : claim->is_open;
}

static void grant(struct core *core, struct named_stream *stream, const char *worker,
                  const Spate__NodeReport__Stream *claim)
{
    bool is_open = claim->is_open;
    if (!is_owned_by(stream, worker) || stream->is_lost || stream->was_open != is_open ||
        stream->policy != claim->policy)
        note_more_than_numbers(core);
    else if (stream->next == claim->next)
        return;
    *stream = (struct named_stream){.name = stream->name,
                                    .next = claim->next,
                                    .policy = claim->policy,
                                    .was_open = is_open,
                                    .is_unsaved = true};
    snprintf(stream->worker, sizeof stream->worker, "%s", worker);
    core->naming->has_unsaved = true;
}

/* Returns whether a claim of another node may now win. */
static bool update_owned(struct core *core, const struct worker_link *worker, size_t *owned_count)
{
    const Spate__NodeReport *report = worker->node->report;
    bool has_weakened = false;
    *owned_count = 0;
    for (size_t i = 0; i < report->n_streams; i++) {
        const Spate__NodeReport__Stream *claim = report->streams[i];
        struct named_stream *stream = named_stream_of(core, worker, claim->name);
        if (!stream)
            continue;
        has_weakened |= claim->next < stream->next || (stream->was_open && !claim->is_open);
        grant(core, stream, worker->name, claim);
        ++*owned_count;
    }
    return has_weakened;
}

/* Returns whether a claim of another node may now win. */
static bool take_claims(struct core *core, const struct worker_link *worker)
{
    const struct index *streams = &core->naming->streams;
    struct named_node *node = worker->node;
    size_t owned_count;
    bool has_weakened = update_owned(core, worker, &owned_count), is_over_limit = false;
    for (size_t i = 0; i < node->report->n_streams; i++) {
        const Spate__NodeReport__Stream *claim = node->report->streams[i];
        struct named_stream *stream = index_find(streams, claim->name);
        if (stream && (is_owned_by(stream, worker->name) || !outbids(worker->name, claim, stream)))
            continue;
        if (owned_count >= CORE_MAX_NODE_STREAMS || (!stream && streams->count >= CORE_MAX_NAMED_STREAMS)) {
            is_over_limit = true;
            continue;
        }
        grant(core, stream ? stream : add_stream(core, claim->name), worker->name, claim);
        owned_count++;
    }
    if (is_over_limit && !node->is_over_limit)
        core_note(
            core,
            "other nodes cannot find some named streams of %s: the limits are %d for a node and %d in all",
            worker->name, CORE_MAX_NODE_STREAMS, CORE_MAX_NAMED_STREAMS);
    node->is_over_limit = is_over_limit;
    return has_weakened;
}

/* A node reports only changes, so it would not repeat a claim that has lost. */
static void take_all_claims(struct core *core)
{
    for (size_t i = 0; i < core->workers.count; i++) {
        if (node_is_live(core->workers.entries[i].item))
            take_claims(core, core->workers.entries[i].item);
    }
}

static int compare_with_claim(const void *name, const void *claim)
{
    return strcmp(name, (*(Spate__NodeReport__Stream *const *)claim)->name);
}

static bool has_claim(const Spate__NodeReport *report, const char *name)
{
    return report->n_streams > 0 &&
           bsearch(name, report->streams, report->n_streams, sizeof(void *), compare_with_claim);
}

static bool has_same_names(const Spate__NodeReport *one, const Spate__NodeReport *other)
{
    bool is_same = one->n_streams == other->n_streams;
    for (size_t i = 0; is_same && i < one->n_streams; i++)
        is_same = strcmp(one->streams[i]->name, other->streams[i]->name) == 0;
    return is_same;
}

/* Returns whether there were any. */
static bool drop_unreported(struct core *core, const struct worker_link *worker)
{
    struct naming *naming = core->naming;
    size_t count = naming->streams.count;
    for (size_t i = count; i-- > 0;) {
        struct named_stream *stream = naming->streams.entries[i].item;
        if (!is_owned_by(stream, worker->name) || has_claim(worker->node->report, stream->name))
            continue;
        index_remove(&naming->streams, stream->name);
        *ARRAY_PUSH(naming->dropped, naming->dropped_count) = stream->name;
        free(stream);
        note_more_than_numbers(core);
    }
    return naming->streams.count < count;
}

void named_streams_take_report(struct core *core, struct worker_link *worker, const Spate__NodeReport *before)
{
    bool has_dropped =
        !(before && has_same_names(before, worker->node->report)) && drop_unreported(core, worker);
    if (take_claims(core, worker) || has_dropped)
        take_all_claims(core);
}

void named_streams_take_loss(struct core *core, const char *worker)
{
    for (size_t i = 0; i < core->naming->streams.count; i++) {
        struct named_stream *stream = core->naming->streams.entries[i].item;
        stream->is_lost |= is_owned_by(stream, worker);
    }
    take_all_claims(core);
}

void named_streams_orphan(struct core *core, const char *worker)
{
    for (size_t i = 0; i < core->naming->streams.count; i++) {
        struct named_stream *stream = core->naming->streams.entries[i].item;
        stream->is_orphaned |= is_owned_by(stream, worker);
    }
}

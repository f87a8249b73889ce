#include "operators/formats/sealed/history.h"

#include <xxhash.h>

#include "engine/base/memory.h"

struct history_entry {
    uint64_t digest; /* of the punctuation */
    uint64_t task;   /* a digest of who made it */
    int64_t origin;
    uint32_t version;
    uint64_t section;      /* the last that had it */
    uint32_t task_version; /* the highest that its task has had in any section, */
    uint64_t task_section; /* and the last section that had that */
};

static uint64_t digest_task(const struct punctuation *punctuation)
{
    const Spate__Punctuation *content = punctuation->content;
    uint64_t digest = XXH3_64bits_withSeed(punctuation->signer, SIGNER_BYTES, content->run + content->task);
    return XXH3_64bits_withSeed(content->stream, strlen(content->stream), digest);
}

void history_begin_section(struct history *history)
{
    history->section++;
}

/* Gives all of a task's entries the highest version that it has had. */
static void note_version(struct history *history, struct history_entry *added)
{
    if (added->version >= added->task_version) {
        added->task_version = added->version;
        added->task_section = history->section;
    }
    for (size_t i = 0; i < history->count; i++) {
        struct history_entry *entry = &history->entries[i];
        if (entry->task == added->task) {
            entry->task_version = added->task_version;
            entry->task_section = added->task_section;
        }
    }
}

int history_add(struct history *history, const struct punctuation *punctuation, bool *is_new,
                struct error *error)
{
    const Spate__Punctuation *content = punctuation->content;
    struct history_entry added = {.digest = XXH3_64bits(punctuation->packed.data, punctuation->packed.size),
                                  .task = digest_task(punctuation),
                                  .origin = punctuation->origin,
                                  .version = content->version,
                                  .section = history->section};
    size_t place = history->count;
    bool has_new_origin = true;
    for (size_t i = 0; i < history->count; i++) {
        const struct history_entry *entry = &history->entries[i];
        has_new_origin &= entry->origin != added.origin;
        if (entry->task != added.task)
            continue;
        if (entry->section == history->section &&
            (entry->digest == added.digest || entry->version > added.version))
            return error_set(error, ERROR_INVALID,
                             "a security punctuation was replayed: version %u of provider '%.64s', whose "
                             "task has announced version %u already",
                             added.version, content->provider, entry->task_version);
        added.task_version = entry->task_version;
        added.task_section = entry->task_section;
        place = entry->digest == added.digest ? i : place;
    }
    *is_new = place == history->count;
    if (*is_new && history->count == HISTORY_MAX_ENTRIES)
        return error_set(error, ERROR_INVALID, "one input has at most %d security punctuations",
                         HISTORY_MAX_ENTRIES);
    *(*is_new ? ARRAY_PUSH(history->entries, history->count) : &history->entries[place]) = added;
    history->origin_count += has_new_origin;
    note_version(history, &history->entries[place]);
    return 0;
}

/* A section repeats every version of its streams, because a window can close after its version has ended. One
 * that lacks a task's latest was written earlier than what stands before it. */
int history_check_origin(const struct history *history, int64_t origin, struct error *error)
{
    bool is_announced = false;
    for (size_t i = 0; i < history->count; i++) {
        const struct history_entry *entry = &history->entries[i];
        if (entry->origin != origin || entry->section != history->section)
            continue;
        if (entry->task_section != history->section)
            return error_set(error, ERROR_INVALID,
                             "the rows were replayed or put out of order: they are under policy version %u, "
                             "and their task has used version %u already",
                             entry->version, entry->task_version);
        is_announced = true;
    }
    return is_announced ? 0
                        : error_set(error, ERROR_INVALID,
                                    "no valid security punctuation announces the keys of the rows");
}

void history_fini(struct history *history)
{
    free(history->entries);
    *history = (struct history){0};
}

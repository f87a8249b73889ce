#include "operators/files/renames.h"

#include <string.h>

static int compare_identities(struct identity one, struct identity other)
{
    if (one.inode != other.inode)
        return one.inode < other.inode ? -1 : 1;
    return (one.born_ns > other.born_ns) - (one.born_ns < other.born_ns);
}

/* Among the links to one file, the name that it is being read under comes first. */
static int by_file(const void *one, const void *other)
{
    const struct followed *first = *(struct followed *const *)one, *second = *(struct followed *const *)other;
    int order = compare_identities(first->sighting.identity, second->sighting.identity);
    if (order == 0 && first->sighting.device != second->sighting.device)
        order = first->sighting.device < second->sighting.device ? -1 : 1;
    if (order == 0)
        order = followed_is_home(second) - followed_is_home(first);
    return order ? order : strcmp(first->name, second->name);
}

static int against_file(const void *identity, const void *file)
{
    return compare_identities(*(const struct identity *)identity,
                              (*(struct followed *const *)file)->sighting.identity);
}

/* One name for each file, in the order of their identities. Returns how many. */
static size_t choose_names(struct followed **files, size_t count, struct followed **chosen)
{
    size_t sighted = 0, kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (files[i]->sighting.identity.inode)
            chosen[sighted++] = files[i];
    }
    qsort(chosen, sighted, sizeof(struct followed *), by_file);
    for (size_t i = 0; i < sighted; i++) {
        const struct sighting *own = &chosen[i]->sighting, *last = kept ? &chosen[kept - 1]->sighting : NULL;
        if (!last || !identity_equals(own->identity, last->identity) || own->device != last->device)
            chosen[kept++] = chosen[i];
    }
    return kept;
}

/* The tail that the new name had comes here in exchange, and may in turn belong elsewhere. */
static void pass_on(struct followed *file, struct followed **chosen, size_t count)
{
    while (tail_has_file(file->tail) && !followed_is_home(file)) {
        struct tail *tail = file->tail;
        struct followed **heir =
            bsearch(&tail->position.identity, chosen, count, sizeof(struct followed *), against_file);
        if (!heir)
            return;
        if (followed_is_home(*heir)) { /* it was in another task when the file came to it */
            tail_close(tail);
            tail->position.has_left = true;
            return;
        }
        file->tail = (*heir)->tail;
        (*heir)->tail = tail;
        (*heir)->was_renamed = true;
        tail_drop_successor(tail);
        tail_drop_successor(file->tail);
    }
}

void renames_settle(struct followed **files, size_t count)
{
    struct followed **chosen = memory_new(count + 1, sizeof(struct followed *));
    size_t chosen_count = choose_names(files, count, chosen);
    for (size_t i = 0; i < count; i++) {
        if (files[i]->split)
            pass_on(files[i], chosen, chosen_count);
    }
    for (size_t i = 0; i < chosen_count; i++) {
        if (!tail_has_file(chosen[i]->tail))
            tail_take_up(chosen[i]->tail, chosen[i]->sighting.identity);
    }
    free(chosen);
}

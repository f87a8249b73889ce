#include "operators/top/shortlist.h"

#include "engine/base/memory.h"

static const struct contender *contender_at(const spate_cursor *cursor)
{
    return (const void *)cursor->value.data;
}

void ranking_gather(spate_task *task, struct ranking *ranking, const struct shortlist *shortlist)
{
    for (spate_cursor at = {0}; spate_list_next(task, &shortlist->contenders, &at);) {
        if (ranking->count == ranking->capacity) {
            ranking->capacity = 2 * ranking->capacity + 16;
            ranking->items = memory_resize(ranking->items, ranking->capacity, sizeof(struct contender *));
        }
        ranking->items[ranking->count++] = contender_at(&at);
    }
}

static int compare_items(const void *a, const void *b, void *options)
{
    return contender_compare(options, *(const struct contender *const *)a,
                             *(const struct contender *const *)b);
}

void ranking_settle(struct ranking *ranking, const struct top_options *options)
{
    if (ranking->count > 1)
        qsort_r(ranking->items, ranking->count, sizeof(struct contender *), compare_items, (void *)options);
    size_t kept = MIN_OF(ranking->count, (size_t)options->n);
    /* Under `emit: each` the rows that tie have gone out, and only the first n decide the ranks to come. */
    while (options->keeps_ties && options->emit != TOP_EMIT_EACH && kept < ranking->count &&
           contender_compare_scores(options, ranking->items[kept - 1], ranking->items[kept]) == 0)
        kept++;
    ranking->count = kept;
}

void ranking_fini(struct ranking *ranking)
{
    free(ranking->items);
    buffer_fini(&ranking->copies);
}

/* Makes the shortlist the top of what was gathered, and empties `other` unless that is NULL. */
static int cut(spate_task *task, struct shortlist *shortlist, struct shortlist *other,
               struct ranking *ranking)
{
    const struct top_options *options = spate_options(task);
    ranking_settle(ranking, options);
    size_t count = ranking->count;
    ranking->count = ranking->copies.size = 0;
    if (count > TOP_MAX_TIED_ROWS)
        return spate_give_up(task, "more than %d rows tie; add a field to 'by'%s", TOP_MAX_TIED_ROWS,
                             options->forces_ties ? ", since ciphertext cannot break ties"
                                                  : ", or turn 'ties' off");
    if (count > 0) {
        const struct contender *worst = ranking->items[count - 1];
        memcpy(shortlist->bar, worst->bytes, MIN_OF(worst->score_size, sizeof shortlist->bar));
    }
    for (size_t i = count; i-- > 0;) {
        spate_string whole = contender_whole(ranking->items[i]);
        size_t padded = ROUND_UP(whole.size, _Alignof(struct contender));
        memcpy(buffer_reserve(&ranking->copies, padded), whole.data, whole.size);
        ranking->copies.size += padded;
    }
    spate_list_clear(task, &shortlist->contenders);
    if (other)
        spate_list_clear(task, &other->contenders);
    shortlist->kept = count >= (size_t)options->n ? (uint32_t)count : 0;
    for (size_t at = 0; at < ranking->copies.size;) {
        spate_string whole = contender_whole((const void *)(ranking->copies.data + at));
        if (spate_list_push(task, &shortlist->contenders, whole))
            return SPATE_FAILED;
        at += ROUND_UP(whole.size, _Alignof(struct contender));
    }
    return SPATE_OK;
}

bool shortlist_excludes(spate_task *task, const struct shortlist *shortlist,
                        const struct contender *contender)
{
    if (!shortlist->kept)
        return false;
    const struct top_options *options = spate_options(task);
    int order =
        memcmp(contender->bytes, shortlist->bar, MIN_OF(contender->score_size, sizeof shortlist->bar));
    if (!options->has_ope && (order != 0 || contender->score_size <= sizeof shortlist->bar))
        return order > 0;
    spate_cursor first = {0};
    return spate_list_next(task, &shortlist->contenders, &first) &&
           contender_compare_scores(options, contender, contender_at(&first)) > 0;
}

int shortlist_add(spate_task *task, struct shortlist *shortlist, const struct contender *contender,
                  struct ranking *scratch)
{
    const struct top_options *options = spate_options(task);
    if (spate_list_push(task, &shortlist->contenders, contender_whole(contender)))
        return SPATE_FAILED;
    if (spate_list_count(task, &shortlist->contenders) < 2 * MAX_OF(options->n, shortlist->kept))
        return SPATE_OK;
    ranking_gather(task, scratch, shortlist);
    return cut(task, shortlist, NULL, scratch);
}

int shortlist_merge(spate_task *task, struct shortlist *shortlist, struct shortlist *from,
                    struct ranking *scratch)
{
    ranking_gather(task, scratch, shortlist);
    ranking_gather(task, scratch, from);
    return cut(task, shortlist, from, scratch);
}

int64_t shortlist_rank(spate_task *task, const struct shortlist *shortlist, const struct contender *contender)
{
    const struct top_options *options = spate_options(task);
    int64_t rank = 1;
    for (spate_cursor at = {0}; rank <= options->n && spate_list_next(task, &shortlist->contenders, &at);)
        rank += options->keeps_ties ? contender_compare_scores(options, contender_at(&at), contender) < 0
                                    : contender_compare(options, contender_at(&at), contender) <= 0;
    return rank;
}

#include "operators/confidential/tenures.h"

#include "engine/base/memory.h"

/* A task's own next version says best where a tenure ended. A task that has none has retired or belongs to
 * another run, so the furthest that any task had come at the next version stands in. */
static void end_by(struct tenure *tenure, const Spate__Punctuation *later)
{
    const Spate__Punctuation *own = tenure->punctuation->content;
    if (later->version <= own->version || tenure->ended_by_own_task)
        return;
    bool is_same_run = later->run == own->run;
    /* A run that starts afresh knows nothing of the one before. */
    bool is_known = later->has_earlier_until_ns && (is_same_run || later->earlier_until_ns != INT64_MIN);
    int64_t until_ns = is_known ? later->earlier_until_ns : INT64_MAX;
    tenure->ended_by_own_task = is_same_run && later->task == own->task;
    if (tenure->ended_by_own_task || !tenure->next_version || later->version < tenure->next_version) {
        tenure->next_version = later->version;
        tenure->period.until_ns = until_ns;
    } else if (later->version == tenure->next_version) {
        tenure->period.until_ns = MAX_OF(tenure->period.until_ns, until_ns);
    }
}

void tenures_add(struct tenures *tenures, const struct punctuation *punctuation)
{
    const Spate__Punctuation *content = punctuation->content;
    struct tenure added = {.punctuation = punctuation,
                           .period = {content->has_from_ns ? content->from_ns : INT64_MIN, INT64_MAX}};
    for (struct tenure *other = tenures->items; other < tenures->items + tenures->count; other++) {
        if (!punctuations_share_stream(other->punctuation, punctuation))
            continue;
        end_by(other, content);
        end_by(&added, other->punctuation->content);
    }
    *ARRAY_PUSH(tenures->items, tenures->count) = added;
}

void tenures_fini(struct tenures *tenures)
{
    free(tenures->items);
    *tenures = (struct tenures){0};
}

struct period period_widened(struct period period, int64_t horizon_ns)
{
    if (horizon_ns == INT64_MAX || __builtin_sub_overflow(period.from_ns, horizon_ns, &period.from_ns))
        period.from_ns = INT64_MIN;
    if (horizon_ns == INT64_MAX || __builtin_add_overflow(period.until_ns, horizon_ns, &period.until_ns))
        period.until_ns = INT64_MAX;
    return period;
}

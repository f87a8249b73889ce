/* Tells the bolts that use an endless input as a table when it has been loaded, and in which edition. */
#include "engine/task/internal.h"

static bool is_loaded(const struct inlet *inlet)
{
    return inlet->is_loaded || inlet->has_ended;
}

/* Of one input, or of all if that is UINT32_MAX. */
static bool are_loaded(const struct task *task, uint32_t input)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if ((input == UINT32_MAX || task->inlets[i]->input == input) && !is_loaded(task->inlets[i]))
            return false;
    }
    return true;
}

void tables_count_loading(struct task *task)
{
    task->loading_inlets = 0;
    for (uint32_t i = 0; !task->has_loaded_tables && i < task->inlet_count; i++)
        task->loading_inlets +=
            task->head->inputs[task->inlets[i]->input].is_awaited_table && !is_loaded(task->inlets[i]);
}

void tables_announce(struct task *task, struct table_news news)
{
    bool is_known = news.edition == task->said_table.edition && news.is_whole == task->said_table.is_whole;
    if (!task->head->loads || is_known || (!news.edition && !news.is_whole))
        return;
    if (task->life == LIFE_RUNNING && task_settle(task, false))
        return;
    task->said_table = news;
    router_punctuate(task->router, MESSAGE_TABLE, news.is_whole, news.edition);
}

int tables_take_news(struct task *task, uint32_t input, struct table_news news)
{
    const struct plan_input *planned = &task->head->inputs[input];
    const struct plan_operator *from = &task->plan->operators[planned->from];
    tables_count_loading(task);
    if (task->life == LIFE_FINISHED)
        return SPATE_OK;
    if (!from->keeps_editions)
        news.edition = 0;
    if (from->loads && planned->is_awaited_table &&
        (news.edition || (news.is_whole && are_loaded(task, input)))) {
        task->has_loaded_tables = task->loading_inlets == 0;
        if (chain_tell_table(task->chain, input, news))
            return SPATE_FAILED;
    }
    /* Rows of several tasks mingle here, so editions go no further. */
    if (are_loaded(task, UINT32_MAX))
        tables_announce(task, (struct table_news){.is_whole = true});
    return SPATE_OK;
}

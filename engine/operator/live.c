/* Options that `spate set` changes while a chain runs. */
#include "engine/base/protobuf.h"
#include "engine/config/options.h"
#include "engine/operator/instance.h"

void live_options_init(spate_task *task)
{
    const spate_operator *descriptor = &task->plan->descriptor;
    for (const spate_option *option = descriptor->options; option && option->name; option++) {
        if (option->flags & SPATE_OPTION_LIVE && !task->live_options)
            task->live_options = memory_copy(task->plan->options, descriptor->options_size);
    }
}

static void forget_changes(struct live_changes *changes)
{
    for (uint32_t i = 0; i < changes->waiting_count; i++)
        protobuf_free(changes->waiting[i]);
    free(changes->waiting);
    changes->waiting = NULL;
    changes->waiting_count = 0;
}

void live_options_fini(struct chain *chain)
{
    forget_changes(&chain->changes);
    for (uint32_t i = 0; i < chain->member_count; i++)
        free(chain->members[i].live_options);
}

void chain_note_changes(struct chain *chain, Spate__OptionChange *const *all, size_t count)
{
    struct live_changes *changes = &chain->changes;
    for (; changes->known_count < count; changes->known_count++)
        *ARRAY_PUSH(changes->waiting, changes->waiting_count) =
            protobuf_copy(&all[changes->known_count]->base);
}

static void apply_change(spate_task *task, const Spate__OptionChange *change)
{
    const spate_operator *descriptor = &task->plan->descriptor;
    const spate_option *option = descriptor->options;
    while (option && option->name && strcmp(option->name, change->name) != 0)
        option++;
    struct error error;
    if (!option || !option->name || !(option->flags & SPATE_OPTION_LIVE)) {
        spate_give_up(task, "its option '%s' cannot change while it runs", change->name);
    } else if (option_parse(option, change->value, (char *)task->live_options + option->offset, &error)) {
        spate_give_up(task, "%s", error.message);
    } else if (descriptor->on_set) {
        task->phase = MEMBER_SILENT;
        spate_task *outer = member_enter(task);
        member_leave(task, outer, "on_set", descriptor->on_set(task, option->name, change->time_ns));
        task->phase = MEMBER_RUNNING;
    }
}

int chain_apply_changes(struct chain *chain)
{
    /* More may be noted meanwhile, if a callback sleeps. */
    struct live_changes *changes = &chain->changes;
    for (uint32_t i = 0; i < changes->waiting_count && !chain_error(chain); i++) {
        for (spate_task *task = chain->members; task < chain->members + chain->member_count; task++) {
            if (member_operator_index(task) == changes->waiting[i]->operator_index)
                apply_change(task, changes->waiting[i]);
        }
    }
    if (changes->waiting)
        forget_changes(changes);
    return chain_status(chain);
}

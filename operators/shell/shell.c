/* Runs a spout or a bolt that speaks Storm's multilang protocol. */
#include "engine/topology/catalog.h"
#include "operators/shell/options.h"
#include "operators/shell/roles.h"

static bool is_spout(const spate_task *task)
{
    const struct shell_options *options = spate_options(task);
    return options->is_spout;
}

static int prepare(spate_task *task)
{
    return is_spout(task) ? shell_spout_prepare(task) : shell_bolt_prepare(task);
}

static int finish(spate_task *task)
{
    return is_spout(task) ? SPATE_OK : shell_bolt_finish(task);
}

static void cleanup(spate_task *task)
{
    (is_spout(task) ? shell_spout_cleanup : shell_bolt_cleanup)(task);
}

SPATE_BOLT(shell, .summary = "Runs a script that speaks Storm's multilang protocol; a spout without `from`",
           .flags = CATALOG_EITHER_KIND | SPATE_SEPARATE_INPUTS, .emits = "`fields`, and `streams`",
           .options = shell_option_table, .options_size = sizeof(struct shell_options),
           .context_size = sizeof(void *), .plan = shell_plan, .prepare = prepare, .cleanup = cleanup,
           .execute_batch = shell_bolt_execute, .on_tick = shell_bolt_listen, .finish = finish,
           .next_tuple = shell_spout_next, .ack = shell_spout_ack, .fail = shell_spout_fail,
           .commit = shell_spout_commit);

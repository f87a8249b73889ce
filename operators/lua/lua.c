/* lua: passes each row to a function in a sandbox. A batch is finished before the callback returns, so the
 * bolt holds nothing that a checkpoint or a handoff would have to wait for. */
#include "engine/base/clock.h"
#include "operators/lua/options.h"
#include "operators/lua/rows.h"

/* How soon a waiting task notices that it is being stopped. */
#define CHECK_INTERVAL_NS (20 * MILLISECOND_NS)

struct bolt {
    struct sandbox *sandbox;
    struct lua_rows rows;
    int64_t checked_at_ns;
};

static int wait_for_child(spate_task *task, struct bolt *bolt)
{
    sandbox_wait(bolt->sandbox, CHECK_INTERVAL_NS);
    int64_t now_ns = clock_steady_ns();
    if (now_ns - bolt->checked_at_ns < CHECK_INTERVAL_NS)
        return SPATE_OK;
    bolt->checked_at_ns = now_ns;
    return spate_sleep(task, 1);
}

static int start_child(spate_task *task, struct bolt *bolt)
{
    const struct lua_options *options = spate_options(task);
    struct error error;
    sandbox_free(bolt->sandbox);
    bolt->sandbox = NULL;
    if (sandbox_start(options->name, options->text, &options->limits, &bolt->sandbox, &error))
        return spate_fail(task, "%s", error.message);
    for (;;) {
        spate_string text;
        enum sandbox_event event = sandbox_step(bolt->sandbox, &text);
        if (sandbox_is_loaded(bolt->sandbox))
            return SPATE_OK;
        if (event != SANDBOX_BUSY)
            return spate_give_up(task, "%.*s", SPATE_STRING_ARGS(text));
        if (wait_for_child(task, bolt))
            return SPATE_FAILED;
    }
}

static int prepare(spate_task *task)
{
    const struct lua_options *options = spate_options(task);
    struct bolt *bolt = spate_context(task);
    bolt->rows.input = options->input;
    bolt->rows.output = spate_output_schema(task, SPATE_DEFAULT_STREAM);
    return start_child(task, bolt);
}

static void cleanup(spate_task *task)
{
    struct bolt *bolt = spate_context(task);
    sandbox_free(bolt->sandbox);
    lua_rows_fini(&bolt->rows);
}

static void queue_rest(struct bolt *bolt, spate_tuple tuple, unsigned flags)
{
    for (; tuple.row < tuple.batch->rows; tuple.row++)
        sandbox_queue(bolt->sandbox, lua_rows_arguments(&bolt->rows, &tuple), flags | SANDBOX_BYTES);
}

/* If the child took results with it, the row to blame is not known yet. The next child sends each result at
 * once, so it will be. */
static int replace_child(struct bolt *bolt, spate_tuple *tuple, spate_string reason)
{
    if (!sandbox_may_have_lost_results(bolt->sandbox)) {
        if (spate_reject(tuple, "%.*s", SPATE_STRING_ARGS(reason)))
            return SPATE_FAILED;
        tuple->row++;
    }
    if (start_child(tuple->task, bolt))
        return SPATE_FAILED;
    queue_rest(bolt, *tuple, 0);
    return SPATE_OK;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    struct bolt *bolt = spate_context(task);
    spate_tuple tuple = {.batch = batch, .task = task};
    queue_rest(bolt, tuple, SANDBOX_MAY_HOLD);
    int status = SPATE_OK;
    while (status == SPATE_OK && tuple.row < batch->rows) {
        spate_string text;
        switch (sandbox_step(bolt->sandbox, &text)) {
        case SANDBOX_BUSY:
            status = wait_for_child(task, bolt);
            break;
        case SANDBOX_RESULT:
            status = lua_rows_emit(&bolt->rows, &tuple, text);
            tuple.row++;
            break;
        case SANDBOX_RAISED:
            status = spate_reject(&tuple, "%.*s", SPATE_STRING_ARGS(text));
            tuple.row++;
            break;
        default:
            status = replace_child(bolt, &tuple, text);
        }
    }
    return status;
}

SPATE_BOLT(lua, .summary = "Passes each row to a Lua function in a sandbox; it counts as stateless",
           .emits = "`fields`, or those of its input", .options = lua_option_table,
           .options_size = sizeof(struct lua_options), .context_size = sizeof(struct bolt), .plan = lua_plan,
           .prepare = prepare, .cleanup = cleanup, .execute_batch = execute_batch);

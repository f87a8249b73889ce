/* encrypt: seals each field under its scheme, with the keys of the policy version in force. */
#include "engine/operator/board.h"
#include "operators/confidential/provider.h"

static int follow_board(spate_task *task)
{
    return provider_follow_board(task, spate_context(task));
}

static int prepare(spate_task *task)
{
    struct provider *provider = spate_context(task);
    const spate_origin *origin = spate_task_origin(task);
    provider->latest_time_ns = INT64_MIN;
    for (uint32_t i = 0; i < origin->note_count; i++) {
        int64_t noted = INT64_MIN;
        if (origin->notes[i].size == sizeof noted)
            memcpy(&noted, origin->notes[i].data, sizeof noted);
        provider->latest_time_ns = MAX_OF(provider->latest_time_ns, noted);
    }
    board_watch(task, follow_board);
    return provider_open(task, provider);
}

static void cleanup(spate_task *task)
{
    provider_close(task, spate_context(task));
}

/* A later version's punctuation says how far in event time the earlier ones reach. */
static int checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    const struct provider *provider = spate_context(task);
    spate_save_note(task, spate_bytes(&provider->latest_time_ns, sizeof provider->latest_time_ns));
    return SPATE_OK;
}

static int seal_rows(spate_task *task, const spate_batch *batch)
{
    const struct encrypt_options *options = spate_options(task);
    struct provider *provider = spate_context(task);
    spate_batch *sealed = spate_batch_new(batch->width + 1, batch->rows);
    for (uint32_t i = 0; i < options->field_count; i++) {
        uint32_t index = options->fields[i].index;
        sealed->columns[index] =
            cipher_encrypt(provider->ciphers[i], batch->columns[index], batch->rows, provider->sequence);
    }
    provider->sequence += batch->rows;
    for (uint32_t i = 0; i < batch->width; i++) {
        if (!sealed->columns[i])
            sealed->columns[i] = spate_column_ref(batch->columns[i]);
    }
    spate_column *origins = sealed->columns[batch->width] = spate_column_new(SPATE_INT, batch->rows);
    int64_t origin = provider->origin, latest = provider->latest_time_ns;
    for (uint32_t row = 0; row < batch->rows; row++)
        origins->ints[row] = origin;
    for (uint32_t row = 0; batch->times && row < batch->rows; row++)
        latest = MAX_OF(latest, batch->times->ints[row]);
    provider->latest_time_ns = latest;
    sealed->times = spate_column_ref(batch->times);
    return spate_emit_batch(task, SPATE_DEFAULT_STREAM, sealed);
}

/* Rejects each row that has a value which its scheme cannot take, and marks it. Returns how many, or
 * SPATE_FAILED. */
static int reject_refused_rows(spate_task *task, const spate_batch *batch, bool *is_refused)
{
    const struct encrypt_options *options = spate_options(task);
    const struct provider *provider = spate_context(task);
    int count = 0;
    for (uint32_t i = 0; i < options->field_count; i++) {
        const spate_column *column = batch->columns[options->fields[i].index];
        uint32_t rows = cipher_may_refuse(provider->ciphers[i]) ? batch->rows : 0;
        for (uint32_t row = 0; row < rows; row++) {
            const char *reason = is_refused[row] || spate_column_is_null(column, row)
                                     ? NULL
                                     : cipher_refusal(provider->ciphers[i], column, row);
            if (!reason)
                continue;
            is_refused[row] = true;
            count++;
            if (spate_reject(&(spate_tuple){batch, row, task}, "field '%s': %s",
                             options->fields[i].seal.field, reason))
                return SPATE_FAILED;
        }
    }
    return count;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    bool is_refused[SPATE_BATCH_ROWS] = {0};
    int refused = follow_board(task) ? SPATE_FAILED : reject_refused_rows(task, batch, is_refused);
    if (refused <= 0)
        return refused < 0 ? SPATE_FAILED : seal_rows(task, batch);
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (!is_refused[row])
            rows[count++] = (uint16_t)row;
    }
    if (count == 0)
        return SPATE_OK;
    spate_batch *good = spate_batch_take(batch, rows, count);
    int status = seal_rows(task, good);
    spate_batch_unref(good);
    return status;
}

SPATE_BOLT(encrypt, .summary = "Encrypts fields for the consumers whose attributes satisfy a policy",
           .emits = "its input with `fields` encrypted, then `sealed_by`", .options = encrypt_option_table,
           .options_size = sizeof(struct encrypt_options), .context_size = sizeof(struct provider),
           .plan = encrypt_plan, .prepare = prepare, .cleanup = cleanup, .execute_batch = execute_batch,
           .checkpoint = checkpoint);

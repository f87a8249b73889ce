/* decrypt: opens what a consumer's attributes allow, and merges the parts of results. */
#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "engine/operator/board.h"
#include "operators/confidential/opening.h"

struct decrypter {
    struct consumer consumer;
    struct opener *opener;
    bool has_posted;
};

static int follow_board(spate_task *task)
{
    const struct decrypt_options *options = spate_options(task);
    struct decrypter *decrypter = spate_context(task);
    ProtobufCBinaryData certificate = decrypter->consumer.key->consumer->certificate;
    if (!decrypter->has_posted &&
        board_post(task, &(struct notice){NOTICE_CERTIFICATE, options->name,
                                          spate_bytes(certificate.data, certificate.len)}))
        return SPATE_FAILED;
    decrypter->has_posted = true;
    consumer_update(&decrypter->consumer, task);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct decrypt_options *options = spate_options(task);
    struct decrypter *decrypter = spate_context(task);
    decrypter->opener = memory_new(1, sizeof *decrypter->opener);
    board_watch(task, follow_board);
    return consumer_open(task, &decrypter->consumer, options->key_path, options->provider_paths,
                         options->provider_count);
}

static void cleanup(spate_task *task)
{
    struct decrypter *decrypter = spate_context(task);
    consumer_close(&decrypter->consumer);
    free(decrypter->opener);
}

static int emit_opened(spate_task *task, const struct opener *opener)
{
    const struct decrypt_options *options = spate_options(task);
    spate_batch *output = batch_project(opener->opened, options->outputs.fields, options->outputs.count);
    if (opener->rejected_count > 0) {
        uint16_t rows[SPATE_BATCH_ROWS];
        uint32_t count = 0;
        for (uint32_t row = 0; row < output->rows; row++) {
            if (opener->fates[row] == ROW_GOOD)
                rows[count++] = (uint16_t)row;
        }
        spate_batch *all = output;
        output = spate_batch_take(all, rows, count);
        spate_batch_unref(all);
    }
    return spate_emit_batch(task, SPATE_DEFAULT_STREAM, output);
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    struct decrypter *decrypter = spate_context(task);
    int status = opener_open(task, decrypter->opener, &decrypter->consumer, batch);
    if (status == SPATE_OK && decrypter->opener->rejected_count < batch->rows)
        status = emit_opened(task, decrypter->opener);
    opener_release(decrypter->opener);
    return status;
}

SPATE_BOLT(
    decrypt, .summary = "Decrypts the fields that a consumer's attributes open, and merges results",
    .emits =
        "its input in the clear without `sealed_by`, then `partial` after an aggregate, join, top or dedup",
    .options = decrypt_option_table, .options_size = sizeof(struct decrypt_options),
    .context_size = sizeof(struct decrypter), .plan = decrypt_plan, .prepare = prepare, .cleanup = cleanup,
    .execute_batch = execute_batch);

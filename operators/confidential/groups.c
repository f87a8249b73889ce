#include "operators/confidential/groups.h"

#include "engine/data/batch.h"
#include "operators/common/stored_row.h"
#include "operators/confidential/folding.h"

/* A part of an aggregate is this, and then its stored row. */
struct part_header {
    uint64_t origin;
};

void group_scratch_fini(struct group_scratch *scratch)
{
    buffer_fini(&scratch->bytes);
    buffer_fini(&scratch->origins);
    ranking_fini(&scratch->ranking);
    spate_batch_unref(scratch->rows);
}

/* Origins are hashes already. */
uint64_t part_origin(const struct decrypt_options *options, const spate_batch *batch, uint32_t row)
{
    uint64_t mixed = 0;
    for (uint32_t i = 0; i < options->origins.count; i++) {
        const spate_column *origins = batch->columns[options->origins.fields[i]];
        mixed = mixed * UINT64_C(0x9e3779b97f4a7c15) +
                (spate_column_is_null(origins, row) ? 1 : (uint64_t)origins->ints[row]);
    }
    return mixed;
}

/* ---- Adding ---- */

static bool has_other_origin(void *origin, spate_string part)
{
    return ((const struct part_header *)(const void *)part.data)->origin != *(const uint64_t *)origin;
}

static int add_result(spate_task *task, struct group *group, const spate_batch *opened, uint32_t row)
{
    const struct decrypt_options *options = spate_options(task);
    uint64_t origin = part_origin(options, opened, row);
    if (options->lineage.parts->arrival == PARTS_RUNNING)
        spate_list_retain(task, &group->parts, has_other_origin, &origin);
    struct part_header *header = spate_list_add(
        task, &group->parts, sizeof *header + stored_row_size(opened, row, NULL, opened->width));
    if (!header)
        return SPATE_FAILED;
    header->origin = origin;
    stored_row_write((char *)(header + 1), opened, row, NULL, opened->width);
    return SPATE_OK;
}

static int add_contender(spate_task *task, struct group *group, const spate_batch *opened, uint32_t row,
                         struct buffer *bytes)
{
    const struct decrypt_options *options = spate_options(task);
    contender_begin(bytes, &options->ranking, opened, row);
    return spate_list_push(task, &group->parts,
                           contender_whole(contender_complete(bytes, &options->ranking, opened, row)));
}

int group_add_part(spate_task *task, struct group *group, const struct opener *opener, uint32_t row,
                   struct group_scratch *scratch)
{
    const struct decrypt_options *options = spate_options(task);
    const spate_batch *opened = opener->opened;
    group->time = opened->times ? opened->times->ints[row] : 0;
    for (uint32_t field = 0; field < opened->width; field++)
        group->has_denied_value |= opener_denied(opener, field, row);
    for (uint32_t i = 0; i < options->ranking.by_count; i++)
        group->has_denied_order |= opener_denied(opener, options->ranking.order[i].field, row);
    return options->ranking.by_count ? add_contender(task, group, opened, row, &scratch->bytes)
                                     : add_result(task, group, opened, row);
}

/* ---- Emitting ---- */

static spate_batch *room_for(const struct decrypt_options *options, struct group_scratch *scratch,
                             uint32_t rows)
{
    if (!scratch->rows || rows > scratch->row_capacity) {
        spate_batch_unref(scratch->rows);
        scratch->row_capacity = 2 * rows + 1;
        scratch->rows = spate_batch_new_for(&options->opened, scratch->row_capacity);
    }
    scratch->rows->rows = 0;
    return scratch->rows;
}

static void append_stored(spate_batch *batch, spate_string stored)
{
    for (uint32_t field = 0; field < batch->width; field++)
        column_set_valid(batch->columns[field], batch->rows);
    stored_row_read(stored, batch->columns, batch->width, batch->rows++);
}

static int emit_flagged(spate_task *task, spate_row *out, const struct group *group, bool is_partial)
{
    const struct decrypt_options *options = spate_options(task);
    spate_put_bool(out, options->outputs.count, is_partial);
    if (is_partial)
        spate_counter_add(task, "partial", 1);
    if (options->lineage.parts->arrival == PARTS_BY_WATERMARK)
        spate_put_event_time(out, group->time);
    return spate_emit(out);
}

static int emit_ranking(spate_task *task, const struct group *group, bool is_partial,
                        struct group_scratch *scratch)
{
    const struct decrypt_options *options = spate_options(task);
    struct ranking *ranking = &scratch->ranking;
    ranking_gather(task, ranking, &(struct shortlist){.contenders = group->parts});
    ranking_settle(ranking, &options->ranking);
    int status = SPATE_OK;
    for (size_t i = 0, rank = 1; i < ranking->count && status == SPATE_OK; i++) {
        if (i > 0 &&
            !(options->ranking.keeps_ties &&
              contender_compare_scores(&options->ranking, ranking->items[i - 1], ranking->items[i]) == 0))
            rank = i + 1;
        spate_batch *stored = room_for(options, scratch, 1);
        append_stored(stored, contender_row(ranking->items[i]));
        spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
        for (uint32_t at = 0; at < options->outputs.count; at++) {
            uint32_t field = options->outputs.fields[at];
            if (options->lineage.parts->fields[field].role == PART_RANK)
                spate_put_int(out, at, (int64_t)rank);
            else
                spate_put_copy(out, at, &(spate_tuple){stored, 0, task}, field);
        }
        status = emit_flagged(task, out, group, is_partial);
    }
    ranking->count = 0;
    return status;
}

static bool may_lack_withheld_part(const struct decrypt_options *options, const struct group *group,
                                   const struct doubts *doubts, struct group_scratch *scratch)
{
    if (doubts->restriction_count == 0)
        return false;
    scratch->origins.size = 0;
    for (uint32_t i = 0; i < options->origins.count; i++)
        buffer_append(&scratch->origins, scratch->rows->columns[options->origins.fields[i]]->ints,
                      scratch->rows->rows * sizeof(int64_t));
    return doubts_of_withheld_parts(doubts, group->time, (const int64_t *)(const void *)scratch->origins.data,
                                    scratch->origins.size / sizeof(int64_t));
}

int group_emit_result(spate_task *task, const struct group *group, struct verdict verdict,
                      const struct doubts *doubts, struct group_scratch *scratch)
{
    const struct decrypt_options *options = spate_options(task);
    bool is_partial = verdict.may_lack_parts || doubts_apply(doubts, group->time);
    if (options->ranking.by_count) {
        is_partial |= group->has_denied_order || (group->has_denied_value && verdict.has_several_origins) ||
                      doubts_of_withheld_parts(doubts, group->time, NULL, 0);
        return emit_ranking(task, group, is_partial, scratch);
    }
    spate_batch *parts = room_for(options, scratch, spate_list_count(task, &group->parts));
    for (spate_cursor at = {0}; spate_list_next(task, &group->parts, &at);)
        append_stored(parts, spate_bytes(at.value.data + sizeof(struct part_header),
                                         at.value.size - sizeof(struct part_header)));
    is_partial |= (parts->rows > 1 && (group->has_denied_value || options->has_unmergeable)) ||
                  may_lack_withheld_part(options, group, doubts, scratch);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    return fold_parts(task, parts, out) ? SPATE_FAILED : emit_flagged(task, out, group, is_partial);
}

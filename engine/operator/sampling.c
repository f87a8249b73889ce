/* Turns a member's tuples into samples: short text without secrets, and never a protected row. */
#include <inttypes.h>
#include <xxhash.h>

#include "engine/crypto/punctuation.h"
#include "engine/crypto/seal.h"
#include "engine/data/convert.h"
#include "engine/operator/board.h"
#include "engine/operator/instance.h"

enum {
    MAX_VALUES = 128,
    MAX_TEXT_BYTES = 512, /* of one value */
    MAX_ROW_BYTES = 8192, /* which its values share evenly */
    LOOKAHEAD_BYTES = 64, /* past a cut, so that a secret which lies across it is recognised */
    FINGERPRINT_SHIFT = 16,
    ROWS_PER_PUNCTUATION = 50,
};

static Spate__Sample begin_sample(const spate_task *task, Spate__Sample__Kind kind)
{
    Spate__Sample sample = SPATE__SAMPLE__INIT;
    sample.kind = kind;
    sample.task = spate_task_id(task);
    sample.time_ns = spate_now(task);
    return sample;
}

/* ---- Text ---- */

/* Bytes that a UTF-8 C string cannot hold become \xNN. */
static void append_spelled(struct buffer *text, spate_string bytes)
{
    for (size_t at = 0; at < bytes.size;) {
        size_t valid = utf8_valid_prefix((spate_string){bytes.data + at, bytes.size - at});
        valid = strnlen(bytes.data + at, valid);
        buffer_append(text, bytes.data + at, valid);
        at += valid;
        if (at < bytes.size)
            buffer_printf(text, "\\x%02x", (unsigned char)bytes.data[at++]);
    }
}

static char *shown_text(const spate_task *task, spate_string bytes, size_t limit, struct arena *arena)
{
    size_t taken = MIN_OF(bytes.size, limit + LOOKAHEAD_BYTES);
    struct buffer text = {0};
    append_spelled(&text, (spate_string){bytes.data, taken});
    buffer_reserve(&text, limit + LOOKAHEAD_BYTES); /* a stand-in can be longer than its secret */
    buffer_text(&text);
    plan_hide_secrets(task->chain->config.plan, text.data, text.capacity);
    size_t size = strlen(text.data), kept = utf8_valid_prefix((spate_string){text.data, MIN_OF(size, limit)});
    char *shown =
        arena_format(arena, "%.*s%s", (int)kept, text.data, kept < size || taken < bytes.size ? "…" : "");
    buffer_fini(&text);
    return shown;
}

static char *shown_message(const spate_task *task, const char *message, struct arena *arena)
{
    return shown_text(task, (spate_string){message, strlen(message)}, MAX_TEXT_BYTES, arena);
}

/* Equal ciphertexts look equal. Their own bytes would begin alike, and would let a viewer who holds a key
 * read what a gate withholds. */
static char *fingerprint(const spate_task *task, spate_string ciphertext, struct arena *arena)
{
    uint64_t hash = XXH3_64bits_withSeed(ciphertext.data, ciphertext.size, task->chain->config.seed);
    return arena_format(arena, "%012" PRIx64, hash >> FINGERPRINT_SHIFT);
}

static const char *mask_ciphertext(const spate_field *field)
{
    return field_is_encrypted(field) ? "(encrypted)" : NULL;
}

void append_shown_row(struct buffer *json, const spate_schema *schema, const spate_batch *batch, uint32_t row)
{
    json_append_masked_row(json, schema, batch, row, mask_ciphertext);
}

static char *origin_text(int64_t origin, struct arena *arena)
{
    return arena_format(arena, "%08" PRIx32, (uint32_t)origin);
}

static char *value_text(const spate_task *task, const spate_field *field, const spate_column *column,
                        uint32_t row, size_t limit, struct arena *arena)
{
    if (spate_column_is_null(column, row))
        return NULL;
    if (field_is_origin(field))
        return origin_text(column->ints[row], arena);
    if (field->seal)
        return fingerprint(task, spate_column_string(column, row), arena);
    if (spate_type_has_text(column->type))
        return shown_text(task, spate_column_string(column, row), limit, arena);
    if (column->type == SPATE_BOOL)
        return arena_text(arena, column->bools[row] ? "true" : "false");
    char text[FORMATTED_BYTES];
    size_t size = column->type == SPATE_FLOAT  ? format_float(text, column->floats[row])
                  : column->type == SPATE_TIME ? format_time(text, column->ints[row])
                                               : format_int(text, column->ints[row]);
    return shown_text(task, (spate_string){text, size}, limit, arena);
}

static void add_value(Spate__Sample *sample, const char *name, const char *scheme, char *text,
                      struct arena *arena)
{
    Spate__Sample__Value *value = sample->values[sample->n_values++] = arena_new(arena, 1, sizeof *value);
    spate__sample__value__init(value);
    value->name = (char *)name;
    value->scheme = (char *)scheme;
    value->text = text;
}

/* ---- Security punctuations. They are on the board, and are shown before the first row that needs them. ----
 */

static void describe_punctuation(const struct punctuation *punctuation, struct buffer *text,
                                 struct arena *arena)
{
    const Spate__Punctuation *content = punctuation->content;
    buffer_printf(text, "%s is provider %s, stream %s, version %u", origin_text(punctuation->origin, arena),
                  content->provider, content->stream, content->version);
    for (uint32_t lock = 0; lock < content->n_locks; lock++) {
        const char *separator = ";";
        for (size_t i = 0; i < content->n_fields; i++) {
            const Spate__Punctuation__Field *field = content->fields[i];
            if (field->lock != lock)
                continue;
            buffer_printf(text, "%s %s (%s)", separator, field->name,
                          scheme_name((enum scheme)field->scheme));
            separator = ",";
        }
        buffer_printf(text, " for %s", content->locks[lock]->policy);
    }
}

static void sample_punctuation(spate_task *task, int64_t origin, struct arena *arena)
{
    struct buffer text = {0};
    for (uint32_t i = board_count(task); i-- > 0 && text.size == 0;) {
        const struct notice *notice = board_at(task, i);
        struct punctuation punctuation;
        if (notice->kind != NOTICE_PUNCTUATION || !punctuation_claims_origin(notice->content, origin) ||
            punctuation_open(notice->content, &punctuation, NULL) != 0)
            continue;
        describe_punctuation(&punctuation, &text, arena);
        punctuation_fini(&punctuation);
    }
    if (text.size > 0) {
        Spate__Sample sample = begin_sample(task, SAMPLE_KIND(PUNCTUATION));
        sample.text = shown_message(task, buffer_text(&text), arena);
        tap_add(task->tap, &sample);
    }
    buffer_fini(&text);
}

/* Those who keep only the latest samples should still find the punctuations for them. */
static void forget_origins_when_due(spate_task *task)
{
    struct shown_origins *shown = &task->shown_origins;
    uint32_t newcomers = task->tap->newcomers;
    if (shown->newcomers != newcomers || ++shown->rows == ROWS_PER_PUNCTUATION)
        *shown = (struct shown_origins){.newcomers = newcomers};
}

static void announce_origin(spate_task *task, int64_t origin, struct arena *arena)
{
    struct shown_origins *shown = &task->shown_origins;
    for (uint32_t i = 0; i < MIN_OF(shown->count, COUNT_OF(shown->latest)); i++) {
        if (shown->latest[i] == origin)
            return;
    }
    if (!tap_claim(task->tap, SAMPLE_KIND(PUNCTUATION), 1))
        return;
    shown->latest[shown->count++ % COUNT_OF(shown->latest)] = origin;
    sample_punctuation(task, origin, arena);
}

/* ---- Rows ---- */

static void sample_row(spate_task *task, const char *stream, const spate_schema *schema,
                       const spate_batch *batch, uint32_t row)
{
    struct arena arena = {0};
    forget_origins_when_due(task);
    Spate__Sample sample = begin_sample(task, SAMPLE_KIND(ROW));
    sample.stream = (char *)stream;
    sample.has_event_time = batch->times != NULL;
    sample.event_time = batch->times ? batch->times->ints[row] : 0;
    uint32_t count = MIN_OF(schema->count, MAX_VALUES);
    sample.values = arena_new(&arena, count, sizeof *sample.values);
    for (uint32_t i = 0; i < count; i++) {
        const spate_field *field = &schema->fields[i];
        const spate_column *column = batch->columns[i];
        if (field_is_origin(field) && !spate_column_is_null(column, row))
            announce_origin(task, column->ints[row], &arena);
        add_value(&sample, field->name, field_is_encrypted(field) ? scheme_name(field->seal->scheme) : NULL,
                  value_text(task, field, column, row, MIN_OF(MAX_TEXT_BYTES, MAX_ROW_BYTES / count), &arena),
                  &arena);
    }
    if (count < schema->count)
        sample.text = arena_format(&arena, "and %u more fields", schema->count - count);
    tap_add(task->tap, &sample);
    arena_fini(&arena);
}

static void sample_rows(spate_task *task, const char *stream, const spate_schema *schema,
                        const spate_batch *batch)
{
    uint32_t count = tap_claim(task->tap, SAMPLE_KIND(ROW), batch->rows);
    for (uint32_t row = 0; row < count; row++)
        sample_row(task, stream, schema, batch, row);
}

void sample_output(spate_task *task, uint32_t stream, const spate_batch *batch)
{
    const struct plan_operator *plan = task->plan;
    if (plan->is_protected ? stream == SPATE_DEFAULT_STREAM : stream != plan->stream_count - 1)
        sample_rows(task, plan->streams[stream].name, &plan->streams[stream].schema, batch);
}

void sample_input(spate_task *task, uint32_t index, const spate_batch *batch)
{
    if (!operator_is_sink(task->plan))
        return;
    const struct plan_input *input = &task->plan->inputs[index];
    sample_rows(task, task->chain->config.plan->operators[input->from].streams[input->stream].name,
                &input->schema, batch);
}

/* ---- The rest ---- */

bool sample_wants_rejection(spate_task *task)
{
    return task->tap && !task->plan->is_protected && tap_claim(task->tap, SAMPLE_KIND(REJECTED), 1);
}

void sample_rejection(spate_task *task, const char *position, spate_string raw, const char *reason)
{
    struct arena arena = {0};
    const struct plan_stream *stream = &task->plan->streams[task->plan->stream_count - 1];
    char *texts[] = {[REJECTED_REASON] = shown_message(task, reason, &arena),
                     [REJECTED_POSITION] = shown_message(task, position, &arena),
                     [REJECTED_RAW] = shown_text(task, raw, MAX_TEXT_BYTES, &arena)};
    Spate__Sample sample = begin_sample(task, SAMPLE_KIND(REJECTED));
    sample.stream = (char *)stream->name;
    sample.text = arena_format(&arena, "%s: %s", texts[REJECTED_POSITION], texts[REJECTED_REASON]);
    sample.values = arena_new(&arena, COUNT_OF(texts), sizeof *sample.values);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        add_value(&sample, stream->schema.fields[i].name, NULL, texts[i], &arena);
    tap_add(task->tap, &sample);
    arena_fini(&arena);
}

void sample_mark(spate_task *task, Spate__Sample__Kind kind, int64_t value)
{
    /* The highest watermarks only say that the input has ended. */
    if (value >= INT64_MAX - 1 || !tap_claim(task->tap, kind, 1))
        return;
    char text[FORMATTED_BYTES + 1];
    text[kind == SAMPLE_KIND(WATERMARK) ? format_time(text, value) : format_int(text, value)] = '\0';
    Spate__Sample sample = begin_sample(task, kind);
    sample.text = text;
    tap_add(task->tap, &sample);
}

#include "engine/operator/hot_keys.h"

#include "engine/data/convert.h"

#define MIN_SHARE 0.05
#define ELLIPSIS "..."

/* With fewer samples, in all or of the key, it could be chance. */
enum {
    MIN_SAMPLES = 50,
    MIN_SAMPLES_OF_KEY = 12,
};

/* ---- A key as text: its fields as in CSV ---- */

static bool needs_quotes(spate_string text)
{
    bool found = text.size == 0 || text.data[0] == ' ' || text.data[text.size - 1] == ' ';
    for (size_t i = 0; i < text.size; i++)
        found |= text.data[i] == ',' || text.data[i] == '"' || text.data[i] == '\n' || text.data[i] == '\r';
    return found;
}

static void append_text(struct buffer *out, spate_string text)
{
    bool is_quoted = needs_quotes(text);
    if (is_quoted)
        buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            buffer_append_byte(out, '"');
        /* A zero would end the text, so it becomes a byte that is repaired later. */
        buffer_append(out, text.data[i] ? &text.data[i] : "\xff", 1);
    }
    if (is_quoted)
        buffer_append_byte(out, '"');
}

static void append_value(struct buffer *out, const spate_column *column, uint32_t row)
{
    char formatted[FORMATTED_BYTES];
    if (spate_column_is_null(column, row))
        return;
    if (spate_type_has_text(column->type)) {
        spate_string text = spate_column_string(column, row);
        text.size = MIN_OF(text.size, MAX_HOT_KEY_BYTES + 1);
        for (size_t i = 0; column->type == SPATE_BYTES && i < text.size; i++)
            buffer_printf(out, "%02x", (uint8_t)text.data[i]);
        if (column->type != SPATE_BYTES)
            append_text(out, text);
    } else if (column->type == SPATE_BOOL) {
        buffer_append_text(out, column->bools[row] ? "true" : "false");
    } else if (column->type == SPATE_FLOAT) {
        buffer_append(out, formatted, format_float(formatted, column->floats[row]));
    } else {
        size_t size = (column->type == SPATE_TIME ? format_time : format_int)(formatted, column->ints[row]);
        buffer_append(out, formatted, size);
    }
}

static void append_key(struct buffer *text, const struct key_sample *sample)
{
    /* As in samples, viewers get no ciphertext. */
    if (sample->input->has_encrypted_key) {
        buffer_printf(text, "encrypted:%08x", (unsigned)sample->hash);
        return;
    }
    for (uint32_t i = 0; i < sample->input->key_count; i++) {
        if (i > 0)
            buffer_append_byte(text, ',');
        append_value(text, sample->batch->columns[sample->input->key[i]], sample->row);
    }
}

static void format_key(char *text, const struct key_sample *sample)
{
    struct buffer raw = {0}, valid = {0};
    append_key(&raw, sample);
    const char *bytes = buffer_text(&raw);
    utf8_append_repaired(&valid, (spate_string){bytes, raw.size});
    if (valid.size > MAX_HOT_KEY_BYTES) {
        valid.size = utf8_valid_prefix((spate_string){valid.data, MAX_HOT_KEY_BYTES - strlen(ELLIPSIS)});
        buffer_append_text(&valid, ELLIPSIS);
    }
    memcpy(text, buffer_text(&valid), valid.size + 1);
    buffer_fini(&raw);
    buffer_fini(&valid);
}

/* ---- Counting ---- */

void hot_keys_add(struct hot_keys *keys, const struct key_sample *sample, double weight)
{
    struct key_counter *least = keys->counters;
    for (uint32_t i = 0; i < HOT_KEY_COUNTERS; i++) {
        struct key_counter *counter = &keys->counters[i];
        if (counter->hash == sample->hash && counter->weight > 0) {
            /* Most keys lose their counter before they are seen again, and need no text. */
            if (!counter->has_text)
                format_key(keys->texts[i], sample);
            counter->has_text = true;
            counter->weight += weight;
            return;
        }
        if (counter->weight < least->weight)
            least = counter;
    }
    *least = (struct key_counter){.hash = sample->hash,
                                  .group = sample->group,
                                  .weight = least->weight + weight,
                                  .inherited = least->weight};
}

void hot_keys_scale(struct hot_keys *keys, double factor)
{
    for (uint32_t i = 0; i < HOT_KEY_COUNTERS; i++) {
        keys->counters[i].weight *= factor;
        keys->counters[i].inherited *= factor;
    }
}

void hot_keys_drop_group(struct hot_keys *keys, uint32_t group)
{
    for (uint32_t i = 0; i < HOT_KEY_COUNTERS; i++) {
        if (keys->counters[i].group == group)
            keys->counters[i] = (struct key_counter){0};
    }
}

static int hottest_first(const void *one, const void *other)
{
    const Spate__TaskMetrics__HotKey *const *first = one, *const *second = other;
    return ((*first)->share < (*second)->share) - ((*first)->share > (*second)->share);
}

void hot_keys_describe(const struct hot_keys *keys, const struct tally *tally, struct arena *arena,
                       Spate__TaskMetrics__Spread *spread)
{
    double samples = tally_samples(tally);
    if (samples < MIN_SAMPLES)
        return;
    size_t count = 0;
    spread->hot_keys = arena_new(arena, HOT_KEY_COUNTERS, sizeof *spread->hot_keys);
    for (uint32_t i = 0; i < HOT_KEY_COUNTERS; i++) {
        const struct key_counter *counter = &keys->counters[i];
        double share = (counter->weight - counter->inherited) / tally->total;
        if (!counter->has_text || share < MIN_SHARE || share * samples < MIN_SAMPLES_OF_KEY)
            continue;
        Spate__TaskMetrics__HotKey *key = spread->hot_keys[count++] = arena_new(arena, 1, sizeof *key);
        spate__task_metrics__hot_key__init(key);
        key->text = arena_text(arena, keys->texts[i]);
        key->group = counter->group;
        key->share = (float)MIN_OF(share, 1);
    }
    qsort(spread->hot_keys, count, sizeof *spread->hot_keys, hottest_first);
    spread->n_hot_keys = MIN_OF(count, MAX_HOT_KEYS);
}

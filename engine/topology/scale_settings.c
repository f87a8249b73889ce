#include "engine/topology/scale_settings.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/config/options.h"
#include "engine/data/convert.h"

#define SHARE SPATE_OPTION_FLOAT, .minimum = "0", .maximum = "1"
#define DURATION SPATE_OPTION_DURATION, .maximum = "365d"
#define THRESHOLDS(side, prefix)                                                                      \
    [(side) + MEASURE_BUSY] = {prefix "busy", SHARE}, [(side) + MEASURE_CPU] = {prefix "cpu", SHARE}, \
              [(side) + MEASURE_MEMORY] = {prefix "memory", SPATE_OPTION_SIZE, .maximum = "1024TiB"}, \
              [(side) + MEASURE_LATENCY] = {prefix "latency", DURATION},                              \
              [(side) + MEASURE_RATE] = {prefix "rate", SPATE_OPTION_FLOAT, .minimum = "0"},          \
              [(side) + MEASURE_BACKLOG] = {prefix "backlog", SPATE_OPTION_FLOAT, .minimum = "0"}

static const spate_option keys[SCALE_KEY_COUNT] = {
    [SCALE_MIN] = {"min", SPATE_OPTION_INT, .minimum = "1"},
    [SCALE_MAX] = {"max", SPATE_OPTION_INT, .minimum = "1"},
    [SCALE_FOR] = {"for", DURATION},
    [SCALE_COOLDOWN] = {"cooldown", DURATION},
    [SCALE_TARGET] = {"target", SHARE},
    [SCALE_CATCH_UP] = {"catch_up", DURATION, .minimum = "1ms"},
    THRESHOLDS(SCALE_OUT, "out."),
    THRESHOLDS(SCALE_IN, "in."),
};

const char *scale_key_name(enum scale_key key)
{
    return keys[key].name;
}

enum scale_key scale_key_find(const char *name)
{
    enum scale_key key = SCALE_MIN;
    while (key < SCALE_KEY_COUNT && strcmp(keys[key].name, name) != 0)
        key++;
    return key;
}

/* The name within the map that holds it. */
static const char *last_name(enum scale_key key)
{
    return key < SCALE_OUT ? keys[key].name : strchr(keys[key].name, '.') + 1;
}

static bool is_share(enum scale_key key)
{
    return keys[key].type == SPATE_OPTION_FLOAT && keys[key].maximum;
}

struct amount_text scale_value_text(enum scale_key key, double value)
{
    if (keys[key].type == SPATE_OPTION_DURATION)
        return format_duration(llround(value * SECOND_NS));
    if (keys[key].type == SPATE_OPTION_SIZE)
        return format_size(llround(value));
    struct amount_text text;
    snprintf(text.text, sizeof text.text, "%.12g", value);
    return text;
}

static int parse_percentage(enum scale_key key, const char *text, double *share, struct error *error)
{
    double percent;
    if (parse_float((spate_string){text, strlen(text) - 1}, &percent) || !(percent >= 0 && percent <= 100))
        return error_set(error, ERROR_INVALID, "%s: '%.200s' is not from 0%% to 100%%", keys[key].name, text);
    *share = percent / 100;
    return 0;
}

int scale_settings_parse(struct scale_settings *settings, enum scale_key key, const char *text,
                         struct error *error)
{
    union {
        int64_t integer;
        double real;
    } value;
    bool is_percentage = is_share(key) && *text && text[strlen(text) - 1] == '%';
    if (is_percentage ? parse_percentage(key, text, &value.real, error)
                      : option_parse(&keys[key], text, &value, error))
        return ERROR_INVALID;
    double unit = keys[key].type == SPATE_OPTION_DURATION ? SECOND_NS : 1;
    settings->is_set[key] = true;
    settings->values[key] = keys[key].type == SPATE_OPTION_FLOAT ? value.real : (double)value.integer / unit;
    return 0;
}

/* ---- Files ---- */

static int read_value(const spate_node *node, enum scale_key key, struct scale_settings *settings,
                      struct error *error)
{
    if (node->blank)
        return node_error(node, error, "'%s' has no value", keys[key].name);
    if (!node->text)
        return node_error(node, error, "'%s' takes one %s, not %s", keys[key].name,
                          option_type_name(keys[key].type), node_kind_name(node));
    if (node->pattern)
        return node_error(node, error,
                          "'%s' is for the coordinator, so it cannot come from ${env:...}; use a parameter",
                          keys[key].name);
    return scale_settings_parse(settings, key, node->text, error) ? node_blame(node, error) : 0;
}

/* Reads the keys from `first` up to `end`. The outer map also has the two sides. */
static int read_map(const spate_node *map, enum scale_key first, enum scale_key end,
                    struct scale_settings *settings, struct error *error)
{
    spate_option table[SCALE_KEY_COUNT] = {0};
    for (enum scale_key key = first; key < end; key++)
        table[key - first].name = last_name(key);
    if (end == SCALE_OUT) {
        table[SCALE_OUT].name = "out";
        table[SCALE_OUT + 1].name = "in";
    }
    if (options_check_keys(map, table, error))
        return ERROR_INVALID;
    for (enum scale_key key = first; key < end; key++) {
        const spate_node *node = spate_node_find(map, last_name(key));
        if (node && read_value(node, key, settings, error))
            return ERROR_INVALID;
    }
    return 0;
}

static int read_side(const spate_node *map, enum scale_key side, struct scale_settings *settings,
                     struct error *error)
{
    if (map && (map->kind != SPATE_NODE_MAP || map->count == 0))
        return node_error(map, error, "a threshold is a map such as {busy: 0.5}");
    return read_map(map, side, side + MEASURE_COUNT, settings, error);
}

int scale_settings_read(const spate_node *map, struct scale_settings *settings, struct error *error)
{
    *settings = (struct scale_settings){0};
    if (read_map(map, SCALE_MIN, SCALE_OUT, settings, error) ||
        read_side(spate_node_find(map, "out"), SCALE_OUT, settings, error))
        return ERROR_INVALID;
    return read_side(spate_node_find(map, "in"), SCALE_IN, settings, error);
}

const spate_node *scale_key_node(const spate_node *map, enum scale_key key)
{
    const spate_node *holder = key < SCALE_OUT ? map : spate_node_find(map, key < SCALE_IN ? "out" : "in");
    const spate_node *node = spate_node_find(holder, last_name(key));
    return node ? node : holder ? holder : map;
}

/* ---- Messages ---- */

Spate__ScaleSettings *scale_settings_describe(const struct scale_settings *settings, struct arena *arena)
{
    Spate__ScaleSettings *described = arena_new(arena, 1, sizeof *described);
    spate__scale_settings__init(described);
    described->entries = arena_new(arena, SCALE_KEY_COUNT, sizeof *described->entries);
    for (enum scale_key key = SCALE_MIN; key < SCALE_KEY_COUNT; key++) {
        if (!settings->is_set[key])
            continue;
        Spate__Assignment *entry = arena_new(arena, 1, sizeof *entry);
        spate__assignment__init(entry);
        entry->key = arena_text(arena, keys[key].name);
        entry->value = arena_text(arena, scale_value_text(key, settings->values[key]).text);
        described->entries[described->n_entries++] = entry;
    }
    return described;
}

bool scale_settings_load(const Spate__ScaleSettings *described, struct scale_settings *settings)
{
    *settings = (struct scale_settings){0};
    for (size_t i = 0; described && i < described->n_entries; i++) {
        enum scale_key key = scale_key_find(described->entries[i]->key);
        if (key == SCALE_KEY_COUNT || scale_settings_parse(settings, key, described->entries[i]->value, NULL))
            return false;
    }
    return true;
}

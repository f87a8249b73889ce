#include "operators/shell/handshake.h"

#include <inttypes.h>

#include "engine/base/clock.h"
#include "engine/config/node.h"
#include "engine/data/json.h"
#include "operators/shell/options.h"

static void append_comma(struct buffer *text)
{
    char last = text->data[text->size - 1];
    if (last != '{' && last != '[')
        buffer_append_byte(text, ',');
}

/* Begins a member of the open object, with the start of its value. */
static void append_key(struct buffer *text, const char *key, const char *start)
{
    append_comma(text);
    json_append_string(text, spate_text(key));
    buffer_printf(text, ":%s", start);
}

static void append_text_member(struct buffer *text, const char *key, const char *value)
{
    append_key(text, key, "");
    json_append_bytes(text, spate_text(value));
}

/* Text that is not quoted is a number, true, false or null if it reads as one in JSON. */
static void append_node(struct buffer *text, const spate_node *node)
{
    if (node_is_nothing(node)) {
        buffer_append_text(text, "null");
    } else if (node->text && !node->quoted && !strchr("\"[{", node->text[0]) &&
               json_is_valid(spate_text(node->text)) && !strchr(node->text, '\n')) {
        buffer_append_text(text, node->text);
    } else if (node->text) {
        json_append_bytes(text, spate_text(node->text));
    } else {
        bool is_map = node->kind == SPATE_NODE_MAP;
        buffer_append_byte(text, is_map ? '{' : '[');
        for (uint32_t i = 0; i < node->count; i++) {
            if (is_map)
                append_key(text, node->keys[i]->text, "");
            else
                append_comma(text);
            append_node(text, node->items[i]);
        }
        buffer_append_byte(text, is_map ? '}' : ']');
    }
}

static void append_conf(struct buffer *text, const struct plan *plan, const struct shell_options *options)
{
    append_key(text, "conf", "{");
    if (!spate_node_find(options->conf, "topology.name"))
        append_text_member(text, "topology.name", plan->name);
    if (options->tick_ns && !spate_node_find(options->conf, STORM_TICK_SETTING)) {
        append_key(text, STORM_TICK_SETTING, "");
        buffer_printf(text, "%g", (double)options->tick_ns / SECOND_NS);
    }
    for (uint32_t i = 0; i < spate_node_count(options->conf); i++) {
        append_key(text, options->conf->keys[i]->text, "");
        append_node(text, options->conf->items[i]);
    }
    buffer_append_byte(text, '}');
}

/* ---- The context ---- */

/* The listed fields, or the first `count` if there is no list. */
static void append_names(struct buffer *text, const spate_schema *schema, const uint32_t *list,
                         uint32_t count)
{
    buffer_append_byte(text, '[');
    for (uint32_t i = 0; i < count; i++) {
        append_comma(text);
        json_append_string(text, spate_text(schema->fields[list ? list[i] : i].name));
    }
    buffer_append_byte(text, ']');
}

static void append_input_fields(struct buffer *text, const struct plan *plan, const struct plan_input *input)
{
    (void)plan;
    append_names(text, &input->schema, NULL, input->schema.count);
}

/* Storm's global grouping is one by no fields. */
static void append_grouping(struct buffer *text, const struct plan *plan, const struct plan_input *input)
{
    static const char *const types[] = {[GROUPING_SHUFFLE] = "SHUFFLE",
                                        [GROUPING_LOCAL] = "LOCAL_OR_SHUFFLE",
                                        [GROUPING_ALL] = "ALL",
                                        [GROUPING_GLOBAL] = "FIELDS",
                                        [GROUPING_DIRECT] = "DIRECT",
                                        [GROUPING_KEY] = "FIELDS",
                                        [GROUPING_PARTIAL_KEY] = "CUSTOM_SERIALIZED"};
    buffer_printf(text, "{\"type\":\"%s\"", types[input->grouping]);
    if (input->grouping == GROUPING_KEY || input->grouping == GROUPING_GLOBAL) {
        append_key(text, "fields", "");
        append_names(text, &plan->operators[input->from].streams[input->stream].schema, input->key,
                     input->key_count);
    }
    buffer_append_byte(text, '}');
}

static bool reads_from(const struct plan_operator *planned, uint32_t source)
{
    for (uint32_t i = 0; i < planned->input_count; i++) {
        if (planned->inputs[i].from == source)
            return true;
    }
    return false;
}

static void append_sources(struct buffer *text, const struct surroundings *around, const char *key,
                           void (*append)(struct buffer *, const struct plan *, const struct plan_input *))
{
    append_key(text, key, "{");
    for (uint32_t source = 0; source < around->plan->operator_count; source++) {
        const struct plan_operator *from = &around->plan->operators[source];
        if (!reads_from(around->planned, source))
            continue;
        append_key(text, from->name, "{");
        for (uint32_t i = 0; i < around->planned->input_count; i++) {
            const struct plan_input *input = &around->planned->inputs[i];
            if (input->from != source)
                continue;
            append_key(text, from->streams[input->stream].name, "");
            append(text, around->plan, input);
        }
        buffer_append_byte(text, '}');
    }
    buffer_append_byte(text, '}');
}

static void append_targets(struct buffer *text, const struct surroundings *around, uint32_t stream)
{
    const struct plan *plan = around->plan;
    append_key(text, around->planned->streams[stream].name, "{");
    for (const struct plan_operator *to = plan->operators; to < plan->operators + plan->operator_count;
         to++) {
        for (const struct plan_input *input = to->inputs; input < to->inputs + to->input_count; input++) {
            if (&plan->operators[input->from] != around->planned || input->stream != stream)
                continue;
            append_key(text, to->name, "");
            append_grouping(text, plan, input);
        }
    }
    buffer_append_byte(text, '}');
}

static void append_streams(struct buffer *text, const struct surroundings *around)
{
    const struct plan_stream *streams = around->planned->streams;
    uint32_t first = streams[SPATE_DEFAULT_STREAM].schema.count == 0, end = around->planned->stream_count - 1;
    append_key(text, "streams", "[");
    for (uint32_t i = first; i < end; i++) {
        append_comma(text);
        json_append_string(text, spate_text(streams[i].name));
    }
    buffer_append_text(text, "],\"stream->outputfields\":{");
    for (uint32_t i = first; i < end; i++) {
        append_key(text, streams[i].name, "");
        append_names(text, &streams[i].schema, NULL, streams[i].schema.count);
    }
    buffer_append_text(text, "},\"stream->target->grouping\":{");
    for (uint32_t i = first; i < end; i++)
        append_targets(text, around, i);
    buffer_append_byte(text, '}');
}

static void append_tasks(struct buffer *text, const struct surroundings *around)
{
    const struct plan *plan = around->plan;
    append_key(text, "task->component", "{");
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        for (uint32_t rank = 0; rank < around->task_counts[plan->operators[i].stage]; rank++) {
            append_comma(text);
            buffer_printf(text, "\"%" PRId64 "\":", handshake_task_number(plan, i, rank));
            json_append_string(text, spate_text(plan->operators[i].name));
        }
    }
    buffer_printf(text, "},\"taskid\":%" PRId64,
                  handshake_task_number(plan, (uint32_t)(around->planned - plan->operators), around->rank));
}

void handshake_append(struct buffer *text, spate_task *task, const char *pid_folder)
{
    const struct surroundings around = delegation_surroundings(task);
    buffer_append_byte(text, '{');
    append_conf(text, around.plan, spate_options(task));
    append_text_member(text, "pidDir", pid_folder);
    append_key(text, "context", "{");
    append_tasks(text, &around);
    append_text_member(text, "componentid", around.planned->name);
    append_streams(text, &around);
    append_sources(text, &around, "source->stream->fields", append_input_fields);
    append_sources(text, &around, "source->stream->grouping", append_grouping);
    buffer_append_text(text, "}}");
}

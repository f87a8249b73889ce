/* A placement for Graphviz: sites hold nodes, which hold tasks. */
#include "cli/planning/view.h"

/* Within a label's quotes. Graphviz reads both backslash escapes and entities there. */
static void append_escaped(struct buffer *dot, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_append_byte(dot, '\\');
        buffer_append_byte(dot, *text);
        if (*text == '&')
            buffer_append_text(dot, "amp;");
    }
}

static void append_node(const struct view *view, uint32_t node, struct buffer *dot)
{
    buffer_printf(dot, "    subgraph cluster_node%u {\n      label=\"", node);
    append_escaped(dot, view->infrastructure->nodes[node].name);
    buffer_append_text(dot, "\"; fillcolor=white;\n");
    for (uint32_t task = 0; task < view->placement->task_count; task++) {
        const struct placed_task *placed = &view->placement->tasks[task];
        if (placed->node != node)
            continue;
        struct buffer name = {0};
        view_append_task(view, task, &name);
        buffer_printf(dot, "      task%u [label=\"", task);
        append_escaped(dot, buffer_text(&name));
        buffer_append_text(dot, "\\n");
        append_escaped(dot, view->infrastructure->node_configs[placed->config].name);
        buffer_append_text(dot, "\"];\n");
        buffer_fini(&name);
    }
    buffer_append_text(dot, "    }\n");
}

static void append_sites(const struct view *view, struct buffer *dot)
{
    const struct infrastructure *infrastructure = view->infrastructure;
    bool *is_drawn = memory_new(infrastructure->node_count, sizeof *is_drawn);
    const struct placed_task *tasks = view->placement->tasks;
    for (uint32_t first = 0; first < view->placement->task_count; first++) {
        if (is_drawn[tasks[first].node])
            continue;
        uint32_t site = infrastructure->nodes[tasks[first].node].site;
        buffer_printf(dot, "  subgraph cluster_site%u {\n    label=\"", site);
        append_escaped(dot, infrastructure->sites[site]);
        buffer_append_text(dot, "\"; style=\"rounded,filled\"; fillcolor=\"#f1f5f9\"; color=\"#94a3b8\";\n");
        for (uint32_t task = first; task < view->placement->task_count; task++) {
            uint32_t node = tasks[task].node;
            if (is_drawn[node] || infrastructure->nodes[node].site != site)
                continue;
            is_drawn[node] = true;
            append_node(view, node, dot);
        }
        buffer_append_text(dot, "  }\n");
    }
    free(is_drawn);
}

void view_as_dot(const struct view *view, struct buffer *dot)
{
    buffer_append_text(dot, "digraph placement {\n  label=\"");
    append_escaped(dot, view->plan->name);
    buffer_append_text(dot, ": ");
    view_append_figures(view, dot);
    buffer_append_text(dot, "\";\n  labelloc=t; rankdir=LR; fontname=Helvetica;\n"
                            "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#dbeafe\", "
                            "color=\"#1e40af\", fontname=Helvetica, fontsize=11];\n"
                            "  edge [fontname=Helvetica, fontsize=10];\n");
    append_sites(view, dot);
    for (uint32_t i = 0; i < view->placement->stream_count; i++) {
        const struct placed_stream *stream = &view->placement->streams[i];
        bool is_plain = view_stream_is_plain(view, stream);
        const char *colour = is_plain ? PLAIN_COLOUR : ENCRYPTED_COLOUR;
        buffer_printf(dot, "  task%u -> task%u [label=\"%s\", style=%s, color=\"%s\", fontcolor=\"%s\"];\n",
                      stream->from_task, stream->to_task, view_stream_label(view, stream).text,
                      is_plain ? "dashed" : "solid", colour, colour);
    }
    buffer_append_text(dot, "}\n");
}

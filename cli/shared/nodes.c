#include "cli/shared/nodes.h"

#include "cli/shared/remote.h"

void node_counter_cells(struct table *table, const json_t *node)
{
    static const char *const counts[] = {"hits", "misses", "computations", "pending"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        table_cell(table, "%s", count_label(member_int(node, counts[i])).text);
    int64_t stored_bytes = member_int(node, "stored_bytes");
    table_cell(table, "%s", stored_bytes ? format_size_rounded(stored_bytes).text : "-");
}

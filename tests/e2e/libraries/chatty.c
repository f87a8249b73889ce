/* An operator that is careless with what it sees. */
#include <spate.h>
#include <stdio.h>

static int chat(spate_task *task, const spate_tuple *in)
{
    spate_string name = spate_get_string(in, 0);
    printf("printed %.*s\n", (int)name.size, name.data);
    spate_log(task, "logged %.*s", (int)name.size, name.data);
    fprintf(stderr, "unfinished %.*s", (int)name.size, name.data);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_string(out, 0, name);
    return spate_emit(out);
}

SPATE_BOLT(chat, .inputs = "name: string", .outputs = "name: string", .execute = chat);

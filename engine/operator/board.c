#include "engine/operator/board.h"

#include "engine/base/protobuf.h"
#include "engine/operator/instance.h"

struct board_entry {
    struct notice notice;
    Spate__Notice *message;
};

void chain_take_notices(struct chain *chain, uint32_t first, Spate__Notice *const *notices, size_t count,
                        uint32_t settled_count)
{
    struct board *board = &chain->board;
    for (size_t i = board->count - first; first <= board->count && i < count; i++) {
        struct board_entry *entry = *ARRAY_PUSH(board->entries, board->count) = memory_new(1, sizeof *entry);
        Spate__Notice *copy = entry->message = protobuf_copy(&notices[i]->base);
        entry->notice = (struct notice){(enum notice_kind)copy->kind, copy->name,
                                        spate_bytes(copy->content.data, copy->content.len)};
        counter_add(&chain->punctuations_seen, copy->kind == NOTICE_PUNCTUATION);
    }
    board->settled_count = MAX_OF(board->settled_count, settled_count);
    board->must_post_again |= first == 0;
}

uint32_t chain_notice_count(const struct chain *chain)
{
    return chain->board.count;
}

void chain_take_constants(struct chain *chain, Spate__Constants *const *constants, size_t count)
{
    struct board *board = &chain->board;
    for (size_t i = board->constant_count; i < count; i++)
        *ARRAY_PUSH(board->constants, board->constant_count) = protobuf_copy(&constants[i]->base);
}

const Spate__Constants *board_constants(const spate_task *task, const char *filter)
{
    const struct board *board = &task->chain->board;
    for (uint32_t i = 0; i < board->constant_count; i++) {
        if (strcmp(board->constants[i]->filter, filter) == 0)
            return board->constants[i];
    }
    return NULL;
}

static uint32_t news_count(const struct board *board)
{
    return board->count + board->constant_count;
}

bool chain_run_watchers(struct chain *chain)
{
    bool has_run = false;
    for (spate_task *task = chain->members;
         task < chain->members + chain->member_count && !chain_error(chain); task++) {
        if (!task->watch_board || task->watched_count == news_count(&chain->board))
            continue;
        task->watched_count = news_count(&chain->board);
        task->phase = MEMBER_SILENT;
        spate_task *outer = member_enter(task);
        member_leave(task, outer, "board", task->watch_board(task));
        task->phase = MEMBER_RUNNING;
        has_run = true;
    }
    return has_run;
}

void board_fini(struct board *board)
{
    for (uint32_t i = 0; i < board->count; i++) {
        protobuf_free(board->entries[i]->message);
        free(board->entries[i]);
    }
    for (uint32_t i = 0; i < board->constant_count; i++)
        protobuf_free(board->constants[i]);
    free(board->constants);
    free(board->entries);
}

void board_watch(spate_task *task, int (*callback)(spate_task *task))
{
    task->watch_board = callback;
    task->watched_count = UINT32_MAX;
}

uint32_t board_count(const spate_task *task)
{
    return task->chain->board.count;
}

const struct notice *board_at(const spate_task *task, uint32_t index)
{
    return &task->chain->board.entries[index]->notice;
}

/* The count if there is none. What is looked for is mostly new. */
static uint32_t index_of(const struct board *board, enum notice_kind kind, const char *name)
{
    for (uint32_t index = board->count; index-- > 0;) {
        if (board->entries[index]->notice.kind == kind &&
            strcmp(board->entries[index]->notice.name, name) == 0)
            return index;
    }
    return board->count;
}

const struct notice *board_find(const spate_task *task, enum notice_kind kind, const char *name)
{
    uint32_t index = index_of(&task->chain->board, kind, name);
    return index < board_count(task) ? board_at(task, index) : NULL;
}

static int await_news(spate_task *task)
{
    const struct chain_host *host = &task->chain->config.host;
    return host->await_news && host->await_news(host->context) ? chain_status(task->chain)
                                                               : chain_stopped(task->chain);
}

const struct notice *board_await(spate_task *task, enum notice_kind kind, const char *name)
{
    const struct notice *found;
    while (!(found = board_find(task, kind, name)) && await_news(task) == SPATE_OK)
        ;
    return found;
}

int board_post(spate_task *task, const struct notice *notice)
{
    struct board *board = &task->chain->board;
    const struct chain_host *host = &task->chain->config.host;
    Spate__Notice message = SPATE__NOTICE__INIT;
    message.kind = notice->kind;
    message.name = (char *)notice->name;
    message.content = (ProtobufCBinaryData){notice->content.size, (uint8_t *)notice->content.data};
    board->must_post_again = true;
    while (index_of(board, notice->kind, notice->name) >= board->settled_count) {
        if (board->must_post_again && host->post)
            host->post(host->context, &message);
        board->must_post_again = false;
        if (await_news(task))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

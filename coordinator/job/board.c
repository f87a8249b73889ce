/* The topology's board (engine/operator/board.h): storing its notices, and bringing them to the tasks. */
#include "coordinator/job/internal.h"

static bool reads_board(const struct job *job, const struct job_task *task)
{
    return task && job->graph->stages[task->stage]->reads_board;
}

static size_t notice_bytes(const Spate__Notice *notice)
{
    return strlen(notice->name) + notice->content.len;
}

static uint32_t index_of(const Spate__Board *board, const Spate__Notice *notice)
{
    uint32_t index = 0;
    while (index < board->n_notices && (board->notices[index]->kind != notice->kind ||
                                        strcmp(board->notices[index]->name, notice->name) != 0))
        index++;
    return index;
}

const Spate__Board *job_board(const struct job *job)
{
    return &job->board.content;
}

void job_adopt_notice(struct job *job, const Spate__Notice *notice)
{
    Spate__Board *content = &job->board.content;
    if (index_of(content, notice) < content->n_notices)
        return;
    *ARRAY_PUSH(content->notices, content->n_notices) = protobuf_copy(&notice->base);
    job->board.bytes += notice_bytes(notice);
}

static void drop_notice(struct job *job, size_t index)
{
    Spate__Board *content = &job->board.content;
    job->board.bytes -= notice_bytes(content->notices[index]);
    protobuf_free(content->notices[index]);
    ARRAY_REMOVE(content->notices, content->n_notices, index);
}

static int store(struct job *job, struct error *error)
{
    return job->host.store_board ? job->host.store_board(job->host.context, &job->board.content, error) : 0;
}

static int add_notice(struct job *job, const Spate__Notice *notice, uint32_t *index, struct error *error)
{
    *index = index_of(&job->board.content, notice);
    if (*index < job->board.content.n_notices)
        return 0;
    if (job->board.bytes + notice_bytes(notice) > JOB_MAX_BOARD_BYTES)
        return error_set(error, ERROR_INVALID,
                         "its security punctuations and policies would pass the limit of %d MiB",
                         JOB_MAX_BOARD_BYTES >> 20);
    job_adopt_notice(job, notice);
    if (store(job, error) == 0)
        return 0;
    drop_notice(job, *index);
    error_prefix(error, "cannot store a security punctuation or policy");
    return ERROR_FAILED;
}

void board_take_post(struct job *job, struct job_task *task, const Spate__Notice *notice)
{
    if (job->state != JOB_STARTING && job->state != JOB_RUNNING)
        return;
    uint32_t index;
    struct error error;
    bool is_coordinators = notice->kind == NOTICE_SERVER_POLICY || notice->kind == NOTICE_SETTING;
    int status = is_coordinators ? error_set(&error, ERROR_INVALID,
                                             "a task posted a policy that is the coordinator's to set")
                                 : add_notice(job, notice, &index, &error);
    if (status == ERROR_INVALID)
        job_fail(job, ERROR_FAILED, "%s", error.message);
    else if (status)
        attempt_fail(job, FAULT_OUTSIDE, "%s", error.message);
    else
        task->board.awaited_count = index + 1;
}

int job_post(struct job *job, int64_t now_ns, const Spate__Notice *notice, uint32_t stage, uint64_t ticket,
             struct error *error)
{
    uint32_t index;
    if (job->state >= JOB_STOPPING)
        return error_set(error, ERROR_FAILED, "'%s' is not running", job->graph->name);
    if (add_notice(job, notice, &index, error))
        return ERROR_FAILED;
    if (ticket)
        *ARRAY_PUSH(job->board.posts, job->board.post_count) = (struct board_post){ticket, stage, index + 1};
    job_advance(job, now_ns);
    return 0;
}

/* The tasks that a post was waiting for are gone, and new ones begin with it. */
static void answer_all(struct job *job)
{
    while (job->board.post_count > 0)
        job->host.answer(job->host.context, job->board.posts[--job->board.post_count].ticket, NULL);
}

int board_begin_attempt(struct job *job, struct error *error)
{
    const Spate__Board *content = &job->board.content;
    answer_all(job);
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        if (job->task_of_id[id])
            job->task_of_id[id]->board = (struct board_reader){0};
    }
    bool has_any = content->n_notices > 0;
    for (size_t i = content->n_notices; i-- > 0;) {
        if (content->notices[i]->kind >= NOTICE_CERTIFICATE)
            drop_notice(job, i);
    }
    return has_any ? store(job, error) : 0;
}

void board_describe(struct job *job, Spate__Layout *layout)
{
    uint32_t count = (uint32_t)job->board.content.n_notices;
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        struct job_task *task = job->task_of_id[id];
        if (!reads_board(job, task) || task->board.exists ||
            !runner_is_in_layout(runner_find(job, task->worker)))
            continue;
        task->board = (struct board_reader){.exists = true, .sent_count = count, .noted_count = count};
        layout->notices = job->board.content.notices;
        layout->n_notices = count;
    }
}

static void add_constants(const struct job *job, uint32_t stage, Spate__Order *order)
{
    const Spate__Source *source = job->board.source;
    for (size_t i = 0; source && i < source->n_constants; i++) {
        uint32_t consumer;
        if (graph_find_operator(job->graph, source->constants[i]->consumer, &consumer, NULL) == 0 &&
            job->graph->operators[consumer]->stage == stage)
            *ARRAY_PUSH(order->constants, order->n_constants) = source->constants[i];
    }
}

static void notify(struct job *job, struct job_task *task, uint32_t settled_count)
{
    struct board_reader *reader = &task->board;
    const Spate__Board *content = &job->board.content;
    Spate__Order order = {.kind = SPATE__ORDER__KIND__NOTIFY,
                          .has_first_notice = true,
                          .first_notice = reader->sent_count,
                          .notices = content->n_notices ? content->notices + reader->sent_count : NULL,
                          .n_notices = content->n_notices - reader->sent_count,
                          .has_settled_count = true,
                          .settled_count = settled_count};
    if (!reader->has_constants)
        add_constants(job, task->stage, &order);
    order_task(job, task, order, 0);
    free(order.constants);
    reader->has_constants = true;
    reader->sent_count = (uint32_t)content->n_notices;
    if (reader->awaited_count <= settled_count)
        reader->awaited_count = 0;
}

void board_give_orders(struct job *job)
{
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        struct job_task *task = job->task_of_id[id];
        if (!reads_board(job, task) || !runner_is_in_layout(runner_find(job, task->worker)) ||
            (task == job->step.receiver && job->step.message.to_is_new &&
             job->step.phase == STEP_STARTING_RUNNER))
            continue;
        task->board = (struct board_reader){.exists = true};
        notify(job, task, 0);
    }
}

/* A giver that has retired answers nothing, and the end of its step may wait for a task that is posting. */
static bool is_listening(const struct job *job, const struct job_task *task)
{
    const struct job_step *step = &job->step;
    return task && task->board.exists &&
           !(task == step->giver && step->message.from_retires && step->phase == STEP_MOVING &&
             !(task->awaited & REPORT_BIT(SHIPPED)));
}

static uint32_t count_settled(const struct job *job, uint32_t stage)
{
    uint32_t count = (uint32_t)job->board.content.n_notices;
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        const struct job_task *task = job->task_of_id[id];
        if (is_listening(job, task) && (stage == JOB_ANY_STAGE || task->stage == stage))
            count = MIN_OF(count, task->board.noted_count);
    }
    return count;
}

void board_advance(struct job *job)
{
    struct job_board *board = &job->board;
    if (job->state != JOB_STARTING && job->state != JOB_RUNNING)
        answer_all(job);
    if ((job->state != JOB_STARTING && job->state != JOB_RUNNING) || job->is_being_taken_up ||
        board->content.n_notices == 0)
        return;
    uint32_t settled_count = count_settled(job, JOB_ANY_STAGE);
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        struct job_task *task = job->task_of_id[id];
        if (is_listening(job, task) &&
            (task->board.sent_count < board->content.n_notices || !task->board.has_constants ||
             (task->board.awaited_count && task->board.awaited_count <= settled_count)))
            notify(job, task, settled_count);
    }
    for (uint32_t i = board->post_count; i-- > 0;) {
        struct board_post post = board->posts[i];
        if (count_settled(job, post.stage) < post.count)
            continue;
        ARRAY_REMOVE(board->posts, board->post_count, i);
        job->host.answer(job->host.context, post.ticket, NULL);
    }
}

void job_board_fini(struct job *job)
{
    while (job->board.content.n_notices > 0)
        drop_notice(job, job->board.content.n_notices - 1);
    free(job->board.content.notices);
    free(job->board.posts);
}

#include "worker/supervisor/outbox.h"

#include "engine/base/memory.h"

struct letter {
    struct letter *next;
    Spate__RunnerId runner; /* its `config` lies after the bytes */
    bool is_output;
    uint64_t end_sequence; /* of the segment after its last, in the session that last carried it */
    size_t size;
    uint8_t bytes[];
};

static void push(struct outbox *outbox, struct letter *letter)
{
    letter->next = NULL;
    if (outbox->oldest)
        outbox->newest->next = letter;
    else
        outbox->oldest = letter;
    outbox->newest = letter;
    outbox->total_bytes += sizeof *letter + letter->size;
    outbox->output_bytes += letter->is_output ? sizeof *letter + letter->size : 0;
}

static struct letter *pop(struct outbox *outbox)
{
    struct letter *letter = outbox->oldest;
    outbox->oldest = letter->next;
    outbox->total_bytes -= sizeof *letter + letter->size;
    outbox->output_bytes -= letter->is_output ? sizeof *letter + letter->size : 0;
    return letter;
}

void outbox_fini(struct outbox *outbox)
{
    while (outbox->oldest)
        free(pop(outbox));
}

static const Spate__RunnerId *subject_of(const Spate__FromWorker *report)
{
    switch (report->body_case) {
    case SPATE__FROM_WORKER__BODY_RELAY:
        return report->relay->runner;
    case SPATE__FROM_WORKER__BODY_OUTPUT:
        return report->output->runner;
    case SPATE__FROM_WORKER__BODY_EXITED:
        return report->exited->runner;
    default:
        return NULL;
    }
}

void outbox_send(struct outbox *outbox, struct session *session, const Spate__FromWorker *report)
{
    const Spate__RunnerId *runner = subject_of(report);
    if (!runner) {
        if (session)
            session_send(session, &report->base);
        return;
    }
    size_t size = spate__from_worker__get_packed_size(report);
    size_t config_size = runner->config ? strlen(runner->config) + 1 : 0;
    struct letter *letter = memory_resize(NULL, 1, sizeof *letter + size + config_size);
    spate__runner_id__init(&letter->runner);
    letter->runner.topology = runner->topology;
    letter->runner.attempt = runner->attempt;
    if (runner->config)
        letter->runner.config = memcpy(letter->bytes + size, runner->config, config_size);
    letter->is_output = report->body_case == SPATE__FROM_WORKER__BODY_OUTPUT;
    letter->size = spate__from_worker__pack(report, letter->bytes);
    letter->end_sequence = session ? session_send_bytes(session, letter->bytes, letter->size) : UINT64_MAX;
    push(outbox, letter);
}

void outbox_trim(struct outbox *outbox, const struct session *session)
{
    while (outbox->oldest && outbox->oldest->end_sequence <= session->acknowledged)
        free(pop(outbox));
}

void outbox_list_runners(const struct outbox *outbox, struct runner_ids *ids)
{
    for (const struct letter *letter = outbox->oldest; letter; letter = letter->next)
        runner_ids_add(ids, &letter->runner);
}

void outbox_resend(struct outbox *outbox, struct session *session, const struct runner_ids *kept)
{
    struct outbox earlier = *outbox;
    *outbox = (struct outbox){0};
    while (earlier.oldest) {
        struct letter *letter = pop(&earlier);
        if (runner_ids_have(kept, &letter->runner)) {
            letter->end_sequence = session_send_bytes(session, letter->bytes, letter->size);
            push(outbox, letter);
        } else {
            free(letter);
        }
    }
}

/* What a receiver's thread leaves for its task: the state of its connection, lines, counts and failure. */
#include <sys/eventfd.h>

#include "engine/base/memory.h"
#include "operators/connectors/spool/internal.h"

void spool_wake_task(struct spool *spool)
{
    eventfd_write(spool->wake_descriptor, 1);
}

static void mark_news(struct spool *spool)
{
    if (!spool->news.has_any)
        spool_wake_task(spool);
    spool->news.has_any = true;
}

void spool_break(struct spool *spool, const char *failure, bool is_final)
{
    if (spool->is_broken)
        return;
    spool->is_broken = true;
    spool->news.failure = string_copy(failure);
    spool->news.is_failure_final = is_final;
    mark_news(spool);
    eventfd_write(spool->closing_descriptor, 1);
    pthread_cond_broadcast(&spool->changed);
}

static void note_link(struct spool *spool, enum spool_link link, const char *outage)
{
    pthread_mutex_lock(&spool->lock);
    if (outage) {
        free(spool->news.outage);
        spool->news.outage = string_copy(outage);
    }
    if (outage || link != spool->news.link)
        mark_news(spool);
    spool->news.link = link;
    pthread_mutex_unlock(&spool->lock);
}

void spool_note_connecting(struct spool *spool)
{
    note_link(spool, LINK_CONNECTING, NULL);
}

void spool_note_connected(struct spool *spool)
{
    note_link(spool, LINK_UP, NULL);
}

void spool_note_outage(struct spool *spool, const char *format, ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&reason, ERROR_FAILED, format, arguments);
    va_end(arguments);
    note_link(spool, LINK_DOWN, reason.message);
}

void spool_log(struct spool *spool, const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&line, ERROR_FAILED, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&spool->lock);
    if (spool->news.line_count < SPOOL_MAX_LINES)
        spool->news.lines[spool->news.line_count++] = string_copy(line.message);
    mark_news(spool);
    pthread_mutex_unlock(&spool->lock);
}

void spool_give_up(struct spool *spool, const char *format, ...)
{
    struct error failure;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&failure, ERROR_FAILED, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&spool->lock);
    spool_break(spool, failure.message, true);
    pthread_mutex_unlock(&spool->lock);
}

void spool_count(struct spool *spool, const char *name, int64_t amount)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_counter *counter = spool->news.counters, *end = counter + SPOOL_MAX_COUNTERS;
    while (counter < end && counter->name && strcmp(counter->name, name) != 0)
        counter++;
    assert(counter < end);
    counter->name = name;
    counter->amount += amount;
    mark_news(spool);
    pthread_mutex_unlock(&spool->lock);
}

void spool_news_fini(struct spool_news *news)
{
    for (uint32_t i = 0; i < news->line_count; i++)
        free(news->lines[i]);
    free(news->outage);
    free(news->failure);
}

static int deliver(spate_task *task, const struct spool_news *news, struct outage *outage)
{
    if (news->outage)
        outage_note(task, outage, "%s", news->outage);
    if (news->link == LINK_UP)
        outage_end(task, outage);
    for (uint32_t i = 0; i < news->line_count; i++)
        spate_log(task, "%s", news->lines[i]);
    for (uint32_t i = 0; i < SPOOL_MAX_COUNTERS && news->counters[i].name; i++)
        spate_counter_add(task, news->counters[i].name, news->counters[i].amount);
    if (news->failure)
        return (news->is_failure_final ? spate_give_up : spate_fail)(task, "%s", news->failure);
    return SPATE_OK;
}

int spool_deliver_news(struct spool *spool, struct outage *outage)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_news news = spool->news;
    spool->news = (struct spool_news){.link = news.link};
    bool is_full = spool->bytes >= spool->capacity;
    pthread_mutex_unlock(&spool->lock);
    int status = news.has_any ? deliver(spool->task, &news, outage) : SPATE_OK;
    /* Nor is it silence when the spool turns messages away. */
    spate_set_connected(spool->task, !is_full && (news.link == LINK_UNUSED || news.link == LINK_UP));
    spool_news_fini(&news);
    return status;
}

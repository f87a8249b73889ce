#include "coordinator/job/agreement.h"

#include "coordinator/job/internal.h"
#include "engine/net/protocol.h"

/* NULL for a runner that is not in the layout, or that has no links. */
static Spate__Traits *traits_of(const struct job_runner *runner)
{
    return runner_is_in_layout(runner) && runner->listening ? runner->listening->traits : NULL;
}

uint32_t agreement_version(const struct job *job)
{
    for (uint32_t i = 0; job->state != JOB_RECOVERING && i < job->runner_count; i++) {
        const Spate__Traits *traits = traits_of(job->runners[i]);
        if (traits && traits->agreed_protocol)
            return traits->agreed_protocol;
    }
    return 0;
}

static uint32_t highest_in_common(const struct job *job)
{
    struct versions common = protocol_spoken;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        const Spate__Traits *traits = traits_of(job->runners[i]);
        if (traits)
            common = versions_in_common(common,
                                        (struct versions){traits->oldest_protocol, traits->newest_protocol});
    }
    return versions_highest(common);
}

uint32_t agreement_settle(struct job *job)
{
    uint32_t version = agreement_version(job);
    if (version == 0)
        version = highest_in_common(job);
    for (uint32_t i = 0; i < job->runner_count; i++) {
        Spate__Traits *traits = traits_of(job->runners[i]);
        if (traits) {
            traits->has_agreed_protocol = true;
            traits->agreed_protocol = version;
        }
    }
    return version;
}

void agreement_check(struct job *job)
{
    uint32_t version = agreement_version(job);
    if (version && !versions_include(protocol_spoken, version))
        attempt_fail(job, FAULT_OUTSIDE,
                     "its runners speak version %u of the protocol, and the coordinator %s", version,
                     versions_describe(protocol_spoken).text);
}

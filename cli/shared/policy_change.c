#include "cli/shared/policy_change.h"

#include "engine/base/base64.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "engine/base/suggest.h"
#include "engine/crypto/keys.h"
#include "engine/crypto/policy.h"

#define FIELD_PREFIX "policy."

struct draft {
    Spate__Policies policies;
    const Spate__Reply *latest;
    struct arena arena;
    json_t *changes;
};

bool assignment_is_policy(const Spate__Assignment *assignment)
{
    return strcmp(assignment->key, "policy") == 0 ||
           strncmp(assignment->key, FIELD_PREFIX, strlen(FIELD_PREFIX)) == 0;
}

/* Where the field's own policy is kept. One that has none begins with the stream's. */
static char **field_policy(struct draft *draft, char *field, struct error *error)
{
    Spate__Policies *policies = &draft->policies;
    for (size_t i = 0; i < policies->n_fields; i++) {
        if (strcmp(policies->fields[i]->field, field) == 0)
            return &policies->fields[i]->policy;
    }
    struct suggestion suggestion = {.typed = field};
    for (size_t i = 0; i < draft->latest->n_sealed_fields; i++) {
        if (strcmp(draft->latest->sealed_fields[i], field) == 0) {
            Spate__Policies__Own *own = policies->fields[policies->n_fields++] =
                arena_new(&draft->arena, 1, sizeof *own);
            spate__policies__own__init(own);
            own->field = field;
            own->policy = policies->policy;
            return &own->policy;
        }
        suggestion_offer(&suggestion, draft->latest->sealed_fields[i]);
    }
    error_format(error, ERROR_INVALID, "it encrypts no field '%s'", field);
    suggestion_append(&suggestion, error);
    return NULL;
}

static int assign(struct draft *draft, const Spate__Assignment *assignment, struct error *error)
{
    if (!assignment_is_policy(assignment))
        return error_set(error, ERROR_INVALID, "set '%s' apart from the policy", assignment->key);
    char **policy = strchr(assignment->key, '.')
                        ? field_policy(draft, assignment->key + strlen(FIELD_PREFIX), error)
                        : &draft->policies.policy;
    if (!policy)
        return ERROR_INVALID;
    struct buffer text = {0};
    int status = policy_normalise(assignment->value, &text, error);
    if (status) {
        error_prefix(error, "%s", assignment->key);
    } else {
        json_array_append_new(draft->changes, json_pack("{ss ss ss}", "key", assignment->key, "from", *policy,
                                                        "to", buffer_text(&text)));
        *policy = arena_text(&draft->arena, buffer_text(&text));
    }
    buffer_fini(&text);
    return status;
}

static int sign_next_version(const Spate__KeyFile__Provider *key, const Spate__Reply *reply,
                             const Spate__Request__Set *set, json_t *changes, struct buffer *packed,
                             struct error *error)
{
    uint8_t signer[SIGNER_BYTES], own[SIGNER_BYTES];
    signer_of(key->signing_key, own);
    Spate__PolicyChange *latest =
        (Spate__PolicyChange *)open_signed(spate_bytes(reply->policy_change.data, reply->policy_change.len),
                                           &spate__policy_change__descriptor, signer);
    if (!latest || memcmp(signer, own, SIGNER_BYTES) != 0) {
        protobuf_free(latest);
        return error_set(error, ERROR_INVALID, "'%s' seals with another key of provider '%s' than --key",
                         set->operator_name, key->name);
    }
    const Spate__Policies *old = latest->in_force;
    struct draft draft = {.policies = *old, .latest = reply, .changes = changes};
    draft.policies.fields = arena_new(&draft.arena, old->n_fields + set->n_assignments, sizeof(void *));
    for (size_t i = 0; i < old->n_fields; i++) {
        draft.policies.fields[i] = arena_new(&draft.arena, 1, sizeof *old->fields[i]);
        *draft.policies.fields[i] = *old->fields[i];
    }
    Spate__PolicyChange change = *latest;
    change.version++;
    change.in_force = &draft.policies;
    int status = 0;
    for (size_t i = 0; !status && i < set->n_assignments; i++)
        status = assign(&draft, set->assignments[i], error);
    json_array_append_new(changes, json_pack("{ss so so}", "key", "version", "from",
                                             json_sprintf("%u", latest->version), "to",
                                             json_sprintf("%u", change.version)));
    sign_message(key->signing_key, &change.base, packed);
    arena_fini(&draft.arena);
    protobuf_free(latest);
    return status;
}

static json_t *describe_request(const Spate__Request__Policy *policy)
{
    struct buffer text = {0};
    base64_encode(policy->change.data, policy->change.len, &text);
    json_t *body =
        json_pack("{so ss}", "provider", json_text(policy->provider), "change", buffer_text(&text));
    buffer_fini(&text);
    return body;
}

static int exchange(struct client *client, const Spate__KeyFile__Provider *key,
                    const Spate__Request__Set *set, json_t *changes, json_t **unsent, struct error *error)
{
    Spate__Request__Policy policy = SPATE__REQUEST__POLICY__INIT;
    policy.target = set->target;
    policy.operator_name = set->operator_name;
    policy.provider = key->name;
    Spate__Reply *reply;
    int status = client_call(client, REQUEST(POLICY, .policy = &policy), &reply, error);
    if (status)
        return status;
    struct buffer packed = {0};
    status = sign_next_version(key, reply, set, changes, &packed, error);
    client_reply_free(reply);
    policy.has_change = true;
    policy.change = (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
    if (!status && unsent)
        *unsent = describe_request(&policy);
    else if (!status)
        status = client_call(client, REQUEST(POLICY, .policy = &policy), NULL, error);
    buffer_fini(&packed);
    return status;
}

int policy_change_make(const char *cluster, const char *key_path, const Spate__Request__Set *set,
                       json_t *changes, json_t **unsent, struct error *error)
{
    if (!key_path)
        return error_set(error, ERROR_INVALID,
                         "a policy changes only under the provider's signature; add --key FILE");
    Spate__KeyFile *key;
    struct client *client;
    int status = key_file_read(key_path, SPATE__KEY_FILE__BODY_PROVIDER, &key, error);
    if (!status && (status = remote_connect(cluster, &client, error)) == 0) {
        status = exchange(client, key->provider, set, changes, unsent, error);
        client_free(client);
    }
    key_file_free(key);
    return status;
}

/* Adds to a topology's `place` and `link` what confidentiality asks for: a trusted node and encrypted links
 * for protected plaintext, and its providers' `require` for ciphertext. */
#include "engine/topology/planner.h"

static char *trusted[] = {PLACE_TRUSTED}, *encrypted[] = {"encrypted"};
static double fully[] = {1};

static Spate__Requirement only(const char *objective, char **value, uint32_t line)
{
    Spate__Requirement requirement = SPATE__REQUIREMENT__INIT;
    requirement.objective = (char *)objective;
    requirement.n_values = requirement.n_preferences = 1;
    requirement.values = value;
    requirement.preferences = fully;
    requirement.has_line = true;
    requirement.line = line;
    return requirement;
}

static spate_node line_of(const struct declaration *declaration, const Spate__Requirement *requirement)
{
    return (spate_node){.file = declaration->name->file, .line = requirement->line};
}

static int require_trust(struct planner *planner, struct declaration *declaration)
{
    Spate__Requirement trust = only(PLACE_TRUST, trusted, declaration->name->line);
    const Spate__Requirement *clash = requirements_narrow(&declaration->require, &trust, &planner->arena);
    if (!clash)
        return 0;
    spate_node where = line_of(declaration, clash);
    return node_error(&where, planner->error,
                      "it " PLACE_PROTECTED_REASON ", so it runs only on `trust: trusted`, which its `place` "
                      "leaves out");
}

/* A stream whose `link` is silent on encryption has it already. */
static int require_encryption(struct planner *planner, struct declaration *declaration, uint32_t index)
{
    struct declared_input *input = &declaration->inputs[index];
    if (!input_is_protected(planner, &planner->operators[declaration->index].inputs[index]) ||
        !requirements_find(&input->link, "encryption"))
        return 0;
    Spate__Requirement encryption = only("encryption", encrypted, input->node->line);
    const Spate__Requirement *clash = requirements_narrow(&input->link, &encryption, &planner->arena);
    if (!clash)
        return 0;
    spate_node where = line_of(declaration, clash);
    return node_error(&where, planner->error,
                      "the stream from '%s' may have protected fields in the clear, so it needs "
                      "`encryption: encrypted`, which its `link` leaves out",
                      input->reference);
}

static int obey_provider(struct planner *planner, struct declaration *declaration,
                         const struct declaration *provider)
{
    declaration->is_ranked |= provider->ranking.count > 0;
    for (size_t i = 0; i < provider->ranking.count; i++) {
        const Spate__Requirement *ranked = provider->ranking.items[i];
        const Spate__Requirement *clash = requirements_narrow(&declaration->require, ranked, &planner->arena);
        if (!clash)
            continue;
        spate_node where = line_of(declaration, clash);
        return node_error(&where, planner->error,
                          "no value of '%s' suits both this line and line %u, where '%s' says where its "
                          "ciphertext may go",
                          ranked->objective, ranked->line, provider->name->text);
    }
    return 0;
}

/* Those of each `encrypt` upstream, as far back as a `decrypt`. */
static int obey_providers(struct planner *planner, struct declaration *declaration)
{
    bool is_upstream[PLAN_MAX_OPERATORS] = {0};
    is_upstream[declaration->index] = true;
    for (uint32_t index = declaration->index + 1; index-- > 0;) {
        const struct declaration *earlier = planner->sorted[index];
        if (!is_upstream[index] || strcmp(earlier->use, "decrypt") == 0)
            continue;
        if (obey_provider(planner, declaration, earlier) != 0)
            return ERROR_INVALID;
        for (uint32_t i = 0; i < earlier->input_count; i++)
            is_upstream[earlier->inputs[i].from->index] = true;
    }
    return 0;
}

int confinement_settle(struct planner *planner, struct declaration *declaration)
{
    if (strcmp(declaration->use, "encrypt") == 0 &&
        requirements_read(spate_node_find(declaration->with, "require"), "require", &planner->arena,
                          &declaration->ranking, planner->error) != 0)
        return ERROR_INVALID;
    const Spate__Place *place = declaration->place;
    if (place)
        declaration->require = (struct requirement_list){place->n_requirements, place->requirements};
    int status = planner->operators[declaration->index].is_protected ? require_trust(planner, declaration)
                                                                     : obey_providers(planner, declaration);
    for (uint32_t i = 0; i < declaration->input_count && status == 0; i++)
        status = require_encryption(planner, declaration, i);
    if (status == 0 && declaration->require.count > PLACE_MAX_REQUIREMENTS)
        return node_error(declaration->name, planner->error,
                          "with what encryption adds, it requires more than the limit of %d objectives",
                          PLACE_MAX_REQUIREMENTS);
    return status;
}

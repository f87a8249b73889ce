#include <ctype.h>
#include <strings.h>

#include "engine/crypto/policy_tree.h"

#define ATTRIBUTE_RULE "an attribute has 1 to 128 bytes of letters, digits and _ - . : @ /"

struct parser {
    const char *text, *at;
    struct policy_tree *tree;
    struct error *error;
};

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (text[size] && (isalnum((unsigned char)text[size]) || (unsigned char)text[size] >= 0x80 ||
                          strchr("_-.:@/", text[size])))
        size++;
    return size;
}

static bool begins_with_word(const char *text, const char *word)
{
    return word_size(text) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

static bool is_keyword(const char *text)
{
    return begins_with_word(text, "and") || begins_with_word(text, "or") || begins_with_word(text, "not");
}

int attribute_check(const char *attribute, struct error *error)
{
    size_t size = word_size(attribute);
    if (size == 0 || size > ATTRIBUTE_MAX_BYTES || attribute[size] || is_keyword(attribute))
        return error_set(error, ERROR_INVALID,
                         "'%.130s' is no attribute: " ATTRIBUTE_RULE ", and is not `and`, `or` or `not`",
                         attribute);
    return 0;
}

static const struct policy_node *refuse(const struct parser *parser, const char *problem)
{
    error_format(parser->error, ERROR_INVALID, "column %d: %s", (int)(parser->at - parser->text) + 1,
                 problem);
    return NULL;
}

static void skip(struct parser *parser, size_t size)
{
    for (parser->at += size; isspace((unsigned char)*parser->at);)
        parser->at++;
}

static const struct policy_node *add_node(struct parser *parser, struct policy_node node)
{
    struct policy_node *added = &parser->tree->nodes[parser->tree->node_count++];
    *added = node;
    return added;
}

static const struct policy_node *parse_chain(struct parser *parser, bool is_or, int depth);

static const struct policy_node *parse_operand(struct parser *parser, int depth)
{
    if (*parser->at == '(') {
        if (depth == POLICY_MAX_DEPTH)
            return refuse(parser, "brackets nest at most 32 deep");
        skip(parser, 1);
        const struct policy_node *inner = parse_chain(parser, true, depth + 1);
        if (inner && *parser->at != ')')
            return refuse(parser, "expected `and`, `or` or ')'");
        skip(parser, inner != NULL);
        return inner;
    }
    size_t size = word_size(parser->at);
    if (begins_with_word(parser->at, "not"))
        return refuse(parser, "a policy cannot ask that an attribute be absent; to remove someone, use a "
                              "versioned attribute such as nurse:2027");
    if (size == 0 || is_keyword(parser->at))
        return refuse(parser, "expected an attribute or '('");
    if (size > ATTRIBUTE_MAX_BYTES)
        return refuse(parser, ATTRIBUTE_RULE);
    if (parser->tree->leaf_count == POLICY_MAX_LEAVES)
        return refuse(parser, "a policy names at most 256 attributes");
    parser->tree->leaves[parser->tree->leaf_count] = (spate_string){parser->at, size};
    skip(parser, size);
    return add_node(parser,
                    (struct policy_node){.kind = POLICY_ATTRIBUTE, .leaf = parser->tree->leaf_count++});
}
_Static_assert(POLICY_MAX_DEPTH == 32 && POLICY_MAX_LEAVES == 256 && ATTRIBUTE_MAX_BYTES == 128,
               "messages state these limits");

/* `and` binds more tightly than `or`. */
static const struct policy_node *parse_chain(struct parser *parser, bool is_or, int depth)
{
    const char *word = is_or ? "or" : "and";
    for (const struct policy_node *chain = NULL;; skip(parser, strlen(word))) {
        const struct policy_node *next =
            is_or ? parse_chain(parser, false, depth) : parse_operand(parser, depth);
        if (!next)
            return NULL;
        chain = chain ? add_node(parser, (struct policy_node){.kind = is_or ? POLICY_OR : POLICY_AND,
                                                              .left = chain,
                                                              .right = next})
                      : next;
        if (!begins_with_word(parser->at, word))
            return chain;
    }
}

int policy_parse(const char *text, struct policy_tree *tree, struct error *error)
{
    struct parser parser = {text, text, tree, error};
    tree->leaf_count = tree->node_count = 0;
    skip(&parser, 0);
    tree->root = parse_chain(&parser, true, 0);
    if (tree->root && *parser.at)
        tree->root = refuse(&parser, "expected `and` or `or`");
    return tree->root ? 0 : ERROR_INVALID;
}

static void append_node(const struct policy_tree *tree, const struct policy_node *node, bool is_within_and,
                        struct buffer *text)
{
    if (node->kind == POLICY_ATTRIBUTE) {
        buffer_append(text, tree->leaves[node->leaf].data, tree->leaves[node->leaf].size);
        return;
    }
    bool needs_brackets = is_within_and && node->kind == POLICY_OR;
    buffer_append_text(text, needs_brackets ? "(" : "");
    append_node(tree, node->left, node->kind == POLICY_AND, text);
    buffer_append_text(text, node->kind == POLICY_AND ? " and " : " or ");
    append_node(tree, node->right, node->kind == POLICY_AND, text);
    buffer_append_text(text, needs_brackets ? ")" : "");
}

int policy_normalise(const char *policy, struct buffer *text, struct error *error)
{
    struct policy_tree tree;
    if (policy_parse(policy, &tree, error) != 0)
        return ERROR_INVALID;
    append_node(&tree, tree.root, false, text);
    return 0;
}

bool policy_node_holds(const struct policy_node *node, const bool *is_held)
{
    if (node->kind == POLICY_ATTRIBUTE)
        return is_held[node->leaf];
    bool left = policy_node_holds(node->left, is_held);
    return left == (node->kind == POLICY_OR) ? left : policy_node_holds(node->right, is_held);
}

bool policy_admits(const char *policy, const char *const *attributes, size_t count)
{
    struct policy_tree tree;
    bool is_held[POLICY_MAX_LEAVES] = {0};
    if (policy_parse(policy, &tree, NULL) != 0)
        return false;
    for (uint32_t leaf = 0; leaf < tree.leaf_count; leaf++) {
        for (size_t i = 0; i < count; i++)
            is_held[leaf] |= spate_string_equals(tree.leaves[leaf], spate_text(attributes[i]));
    }
    return policy_node_holds(tree.root, is_held);
}

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A check of a schedule that shares none of the planner's reasoning. It plays the steps over a map
 * of what each part of the arena holds, and sees that every read finds the bytes that it wants.
 */
#include "plan/schedule.h"

/*
 * Arena bytes @begin to @end hold @base, whose first byte would be at @origin. With no base, a copy
 * is filling them.
 */
struct content {
	int64_t begin, end, origin;
	const struct value *base;
};

struct player {
	const struct schedule *schedule;
	struct arena arena;
	/* No two overlap. */
	ARRAY(struct content) map;
};

static int64_t overlap(const struct content *a, const struct content *b)
{
	return max(min(a->end, b->end) - max(a->begin, b->begin), 0);
}

static int store(struct player *p, struct content new)
{
	for (size_t i = p->map.count; i--;) {
		struct content old = p->map.at[i], below = old, above = old;

		if (!overlap(&old, &new))
			continue;
		p->map.at[i] = p->map.at[--p->map.count];
		below.end = new.begin;
		above.begin = new.end;
		if ((new.begin > old.begin &&arena_append(&p->arena, &p->map, below)) ||
		    (old.end > new.end &&arena_append(&p->arena, &p->map, above)))
			return -ENOMEM;
	}
	return arena_append(&p->arena, &p->map, new);
}

static bool holds(const struct player *p, const struct content *wanted)
{
	int64_t found = 0;

	for (const struct content *c = p->map.at; c < p->map.at + p->map.count; c++)
		found += c->base == wanted->base && c->origin == wanted->origin ?
				 overlap(c, wanted) :
				 0;
	return found == wanted->end - wanted->begin;
}

/* The gaps in a part of a Concat are the other parts, which may not have been written yet. */
static bool can_read(const struct player *p, const struct value *value, struct content wanted)
{
	struct content first = wanted, last = wanted;

	if (wanted.begin == wanted.end || !node_is(value->base->producer, "Concat") ||
	    view_has_order(&value->view, order_of(&value->view)))
		return holds(p, &wanted);
	first.end = first.begin + 1;
	last.begin = last.end - 1;
	return holds(p, &first) && holds(p, &last);
}

static int play_slide(struct player *p, const struct slide *slide)
{
	int64_t to = (int64_t)p->schedule->buffers.at[slide->buffer].offset,
		by = (int64_t)slide->from;
	const struct content moved = { to + by, to + by + (int64_t)slide->bytes };
	size_t count = p->map.count;
	autofree struct content *before = calloc(count + 1, sizeof(*before));
	int err = before ? 0 : fail_nomem();

	for (size_t i = 0; i < count && !err; i++)
		before[i] = p->map.at[i];
	for (const struct content *c = before; c < before + count && !err; c++) {
		if (overlap(c, &moved))
			err = store(p, (struct content){ max(c->begin, moved.begin) - by,
							 min(c->end, moved.end) - by,
							 c->origin - by, c->base });
	}
	return err;
}

/* Empty unless the operand is in the arena. */
static struct content content_of(const struct player *p, const struct step *step, int i)
{
	const struct task_operand *operand = &step->task->operand[i];
	const struct binding *binding = &step->binding[i];
	struct range range;
	int64_t origin;

	if (binding->home != HOME_ARENA)
		return (struct content){};
	origin = (int64_t)p->schedule->buffers.at[binding->index].offset + binding->offset -
		 operand->value->offset;
	range = operand_touches(operand, step->first, step->end);
	return (struct content){ origin + range.begin, origin + range.end, origin,
				 operand->value->base };
}

static const char *operand_fault(const struct player *p, const struct step *step, int i)
{
	const struct task_operand *operand = step->task->operand;
	struct content mine = content_of(p, step, i);

	if (mine.begin < 0 || mine.end > p->schedule->activation_bytes)
		return "lies outside the arena";
	if (operand[i].is_written && step->phase == STEP_FINISH &&
	    !holds(p, &(struct content){ mine.begin, mine.end, mine.origin }))
		return "is written over while a copy fills it";
	if (!operand[i].is_written)
		return can_read(p, operand[i].value, mine) ? NULL : "is not there when it is read";
	for (int j = 0; j < step->task->n_operands; j++) {
		struct content other = content_of(p, step, j);

		if (overlap(&mine, &other) &&
		    (other.base != mine.base || other.origin != mine.origin) &&
		    !(operand[j].may_be_overwritten && other.origin == mine.origin))
			return "is written over another operand";
	}
	return NULL;
}

static int play_step(struct player *p, const struct step *step)
{
	const struct task *task = step->task;
	int err = 0;

	for (const struct slide *slide = step->slides; slide && !err; slide = slide->next)
		err = play_slide(p, slide);
	for (int i = 0; i < task->n_operands && !err; i++) {
		const char *fault = operand_fault(p, step, i);

		if (fault)
			return sluice_fail(-EUCLEAN, "the plan is wrong: at '%s', '%s' %s",
					   task->root->name, task->operand[i].value->name, fault);
	}
	for (int i = 0; i < task->n_operands && !err; i++) {
		struct content content = content_of(p, step, i);

		content.base = step->phase == STEP_START ? NULL : content.base;
		if (task->operand[i].is_written && step->binding[i].home == HOME_ARENA)
			err = store(p, content);
	}
	return err;
}

int schedule_verify(const struct schedule *schedule)
{
	struct player p = { schedule };
	int err = 0;

	for (size_t s = 0; s < schedule->steps.count && !err; s++)
		err = play_step(&p, &schedule->steps.at[s]);
	arena_release(&p.arena);
	return err;
}

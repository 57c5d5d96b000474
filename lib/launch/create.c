// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* From a group's slicing to a launch: tiling each node, and laying out a worker's local memory. */
#include "base/base.h"
#include "kernels/bypass.h"
#include "launch/launch.h"

static uint64_t aligned_bytes(const struct sluice_view *view)
{
	return roundup(sluice_view_bytes(view), 64);
}

static int count_cuts(const struct slicing *s)
{
	int cuts = 0;

	for (int n = 0; n < s->group->n_nodes; n++) {
		const struct sluice_node *node = s->group->node[n];

		for (int i = 0; i < node_operands(node); i++)
			for (int a = 0; a < node_operand(node, i)->shape.rank; a++)
				cuts += slicing_cuts_axis(s, n, i, a);
	}
	return cuts;
}

static void find_parts(struct launch *launch, const struct slicing *s, int n)
{
	const struct sluice_node *node = s->group->node[n];
	const struct sluice_region *out = &s->region[s->first_operand[n] + node->n_inputs];

	for (int i = s->first_operand[n]; i < s->first_operand[n] + node->n_inputs; i++) {
		int a = s->layout[i].packed_output_axis;

		if (s->layout[i].packed_parts < 2 || s->cuts[n].step[a] <= 0 ||
		    !slicing_cuts_axis(s, n, node->n_inputs, a))
			continue;
		launch->operand[i].part_bytes = s->layout[i].packed_part_bytes;
		launch->operand[i].part_axis = out->reach[a].axis;
	}
}

static void lay_grid(struct launch *launch, const struct slicing *s)
{
	const struct sluice_node *root = s->group->node[s->group->n_nodes - 1];
	struct order order = order_of(&root->out[0]);

	for (int i = 0; i < s->box.rank; i++) {
		int a = order.axis[i];
		int64_t size = root->out[0].shape.dim[a], box = s->box.dim[a];

		if (box < size)
			launch->axis[launch->n_axes++] =
				(struct launch_axis){ a, size, box, DIV_ROUND_UP(size, box) };
	}
	for (int i = 0; s->group->by_parts && i < launch->n_operands; i++) {
		const struct launch_operand *packed = &launch->operand[i];

		for (int a = launch->n_axes - 1; packed->part_bytes && a > 0; a--) {
			if (launch->axis[a].axis == packed->part_axis)
				swap(launch->axis[a], launch->axis[a - 1]);
		}
	}
	for (int i = 0; i < root->n_outputs; i++) {
		if (sluice_shape_count(&root->out[i].shape))
			launch->slices = s->slices;
	}
}

/* First fit: a window lasts from the node that fills it to the last one that reads it. */
static void place_windows(struct launch *launch, const struct slicing *s, uint64_t *offset)
{
	uint64_t end[GROUP_MAX_NODES];
	int last[GROUP_MAX_NODES] = {};

	for (int n = 0; n < launch->n_nodes; n++) {
		for (int i = 0; i < s->group->node[n]->n_inputs; i++) {
			if (group_window(s->group, n, i) >= 0)
				last[group_window(s->group, n, i)] = n;
		}
	}
	for (int n = 0; n < launch->n_nodes - 1; n++) {
		struct sluice_view slice = slicing_largest(s, n, s->group->node[n]->n_inputs);
		uint64_t bytes = aligned_bytes(&slice);

		offset[n] = 0;
		for (int other = 0; other < n; other++) {
			if (last[other] >= n && offset[n] < end[other] &&
			    offset[other] < offset[n] + bytes) {
				offset[n] = end[other];
				other = -1;
			}
		}
		end[n] = offset[n] + bytes;
		launch->local_bytes = max(launch->local_bytes, end[n]);
	}
}

/* Describes operand @i of node @n, and returns its largest slice as the operator will see it. */
static struct sluice_view describe_operand(struct launch *launch, const struct slicing *s, int n,
					   int i, const uint64_t *window_offset,
					   struct launch_cut **cuts)
{
	const struct sluice_node *node = s->group->node[n];
	int index = s->first_operand[n] + i, window = group_window(s->group, n, i);
	struct launch_operand *operand = &launch->operand[index];
	struct sluice_view view = slicing_largest(s, n, i);

	operand->whole = node_operand(node, i);
	operand->element_size = sluice_dtype_size(view.dtype);
	operand->slot = index;
	if (window >= 0) {
		operand->home = LAUNCH_WINDOW;
		operand->offset = (int64_t)window_offset[window];
		operand->window_order = order_of(operand->whole);
	} else if (i >= node->n_inputs || node_reads(node, i)) {
		operand->home = LAUNCH_TENSOR;
	}
	operand->cuts = *cuts;
	for (int a = 0; a < view.shape.rank; a++) {
		if (slicing_cuts_axis(s, n, i, a))
			operand->cuts[operand->n_cuts++] =
				(struct launch_cut){ a, s->region[index].reach[a] };
	}
	*cuts += operand->n_cuts;

	operand->is_packed = s->layout[index].kind == SLUICE_LAYOUT_PACKED;
	operand->staged = slicing_needs_staging(s, n, i);
	if (operand->staged) {
		operand->stage_order = layout_order(&s->layout[index], operand->whole);
		operand->stage_dtype = view.dtype = layout_dtype(&s->layout[index], view.dtype);
		view_set_order(&view, operand->stage_order);
		operand->stage_offset = (int64_t)launch->local_bytes;
		launch->local_bytes += aligned_bytes(&view);
		launch->node[n].stages_outputs |= i >= node->n_inputs;
	} else if (i == node->n_inputs && window < 0) {
		launch->node[n].cold = sluice_view_bytes(operand->whole) >= BYPASS_BYTES;
	}
	return view;
}

static int tile_node(struct launch *launch, int n, const struct sluice_view *views,
		     const struct sluice_platform *platform)
{
	const struct sluice_node *node = launch->node[n].node;
	struct sluice_tiling *tiling = &launch->node[n].tiling;
	int err;

	if (!launch->slices)
		return 0;
	err = node_tile(node, views, views + node->n_inputs, platform, tiling);
	if (err)
		return err;
	launch->task_bytes = max(launch->task_bytes, roundup(tiling->scratch_bytes, 64));
	return 0;
}

static int describe_nodes(struct launch *launch, const struct slicing *s, struct launch_cut *cuts,
			  const struct sluice_platform *platform)
{
	autofree struct sluice_view *views = malloc(launch->n_operands * sizeof(*views));
	struct sluice_platform cores = *platform;
	uint64_t window_offset[GROUP_MAX_NODES];
	int64_t parallel = launch->slices;
	int err = 0;

	if (!views)
		return fail_nomem();
	if (launch->slices > 1 || launch->n_nodes > 1)
		cores.cores = 1;
	place_windows(launch, s, window_offset);
	for (int n = 0; n < launch->n_nodes && !err; n++) {
		for (int i = 0; i < node_operands(s->group->node[n]); i++)
			views[i] = describe_operand(launch, s, n, i, window_offset, &cuts);
		err = tile_node(launch, n, views, &cores);
		if (launch->slices == 1)
			parallel = max(parallel, launch->node[n].tiling.block_dim);
	}
	launch->workers = min(parallel, platform->cores);
	return err;
}

static int create_sliced(const struct slicing *s, const struct sluice_platform *platform,
			 struct launch **result)
{
	int n_nodes = s->group->n_nodes, n_operands = s->first_operand[n_nodes], err;
	struct launch *launch;
	size_t bytes;

	if (!s->possible)
		return sluice_fail(-EINVAL, "%s: its region both cuts an axis and keeps it whole",
				   s->group->node[0]->op->name);
	bytes = sizeof(*launch) + n_nodes * sizeof(*launch->node) +
		n_operands * sizeof(*launch->operand) + s->box.rank * sizeof(*launch->axis) +
		count_cuts(s) * sizeof(struct launch_cut);
	launch = calloc(1, bytes);
	if (!launch)
		return fail_nomem();
	launch->host_bytes = bytes;
	launch->n_nodes = n_nodes;
	launch->n_operands = n_operands;
	launch->operand = (void *)(launch->node + n_nodes);
	launch->axis = (void *)(launch->operand + n_operands);
	for (int n = 0; n < n_nodes; n++) {
		launch->node[n].node = s->group->node[n];
		launch->node[n].operand = &launch->operand[s->first_operand[n]];
		find_parts(launch, s, n);
		launch->flops += sluice_shape_count(&s->group->node[n]->out->shape) *
				 max(2 * s->cuts[n].products, 1);
	}
	lay_grid(launch, s);
	err = describe_nodes(launch, s, (void *)(launch->axis + s->box.rank), platform);
	if (err)
		free(launch);
	else
		*result = launch;
	return err;
}

int launch_create(const struct group *group, const struct sluice_platform *platform,
		  struct launch **launch)
{
	struct slicing slicing;
	int err = slicing_plan(&slicing, group, platform);

	err = err ?: create_sliced(&slicing, platform, launch);
	slicing_release(&slicing);
	return err;
}

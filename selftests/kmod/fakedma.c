// SPDX-License-Identifier: GPL-2.0-only
/*
 * A dmaengine provider for tests, whose parameters make it act like one real driver or another.
 * All but pci may be changed while no transfer is in flight; stall at any time.
 *
 * It copies with the CPU, but reaches memory only through the DMA addresses that it is given, so
 * bounce buffers and an IOMMU's tables are really used. It warns when a client breaks a rule.
 */
#include <linux/dma-direct.h>
#include <linux/dmaengine.h>
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/platform_device.h>

#define NR_CHANNELS 2

static struct dma_device fake_device;

static unsigned int descriptors = 1024, max_length = UINT_MAX, fail_length, stall;
static bool reorder, at_once, lock_in_prep, no_terminate, pci;
static unsigned long terminations, transfers[NR_CHANNELS];

module_param(descriptors, uint, 0644);
MODULE_PARM_DESC(descriptors, "Transfers that a channel can hold; with 0, it is dead");
module_param(max_length, uint, 0644);
MODULE_PARM_DESC(max_length, "Refuse longer transfers");
module_param_named(align, fake_device.copy_align, uint, 0644);
MODULE_PARM_DESC(align, "The base-2 logarithm of the alignment that it needs");
module_param(fail_length, uint, 0644);
MODULE_PARM_DESC(fail_length, "Transfers of this length fail");
module_param(stall, uint, 0644);
MODULE_PARM_DESC(stall, "A mask of channels that do nothing for now");
module_param(reorder, bool, 0644);
MODULE_PARM_DESC(reorder, "Complete the newest transfer first, somewhat as idxd may");
module_param(at_once, bool, 0644);
MODULE_PARM_DESC(at_once, "Call back before submit returns, as idxd may");
module_param(lock_in_prep, bool, 0644);
MODULE_PARM_DESC(lock_in_prep,
		 "Hold a spinlock from prep to submit, as ioat does; else prep may sleep");
module_param(no_terminate, bool, 0644);
MODULE_PARM_DESC(no_terminate, "Fail to terminate, as ioat and idxd do");
module_param(pci, bool, 0444);
MODULE_PARM_DESC(pci, "Be QEMU's pci-testdev, which an IOMMU translates");
module_param(terminations, ulong, 0444);
MODULE_PARM_DESC(terminations, "Counts the times that a channel was terminated");
module_param_array(transfers, ulong, NULL, 0444);
MODULE_PARM_DESC(transfers, "Counts each channel's completed transfers");

struct fake_transfer {
	struct dma_async_tx_descriptor tx;
	struct list_head node;
	dma_addr_t src, dst;
	size_t length;
};

static struct fake_channel {
	struct dma_chan chan;
	struct delayed_work work;
	spinlock_t prep_lock; /* see lock_in_prep */
	spinlock_t lock; /* the lists */
	struct list_head submitted, issued;
	atomic_t used;
} fake_channels[NR_CHANNELS];

static struct fake_channel *to_fake(struct dma_chan *chan)
{
	return container_of(chan, struct fake_channel, chan);
}

static bool fake_is_ram(phys_addr_t phys)
{
	return pfn_valid(PHYS_PFN(phys)) && !PageReserved(pfn_to_page(PHYS_PFN(phys)));
}

/* Up to the end of the page. A carve-out or a BAR is not in the linear mapping. */
static void *fake_map(dma_addr_t address)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(fake_device.dev);
	phys_addr_t phys = dma_to_phys(fake_device.dev, address);

	if (pci && !WARN_ON_ONCE(!domain || !iommu_is_dma_domain(domain)))
		phys = iommu_iova_to_phys(domain, address);
	if (WARN_ON(!phys))
		return NULL;
	if (fake_is_ram(phys))
		return phys_to_virt(phys);
	return memremap(phys, PAGE_SIZE - offset_in_page(phys), MEMREMAP_WB);
}

static bool fake_copy(const struct fake_transfer *transfer)
{
	for (size_t done = 0, length; done < transfer->length; done += length) {
		void *src = fake_map(transfer->src + done), *dst = fake_map(transfer->dst + done);

		length = min(transfer->length - done,
			     PAGE_SIZE - max(offset_in_page(src), offset_in_page(dst)));
		if (src && dst)
			memcpy(dst, src, length);
		memunmap(src);
		memunmap(dst);
		if (!src || !dst)
			return false;
	}
	return true;
}

static void fake_free(struct fake_channel *channel, struct fake_transfer *transfer)
{
	kfree(transfer);
	atomic_dec(&channel->used);
}

static void fake_complete(struct fake_channel *channel, struct fake_transfer *transfer)
{
	struct dmaengine_result result = { .result = DMA_TRANS_WRITE_FAILED };
	dma_async_tx_callback_result callback = transfer->tx.callback_result;
	void *param = transfer->tx.callback_param;
	unsigned long flags;

	if (transfer->length != READ_ONCE(fail_length) && fake_copy(transfer))
		result.result = DMA_TRANS_NOERROR;
	transfers[channel - fake_channels]++;
	fake_free(channel, transfer);
	local_irq_save(flags);
	callback(param, &result);
	local_irq_restore(flags);
}

static void fake_work(struct work_struct *work)
{
	struct fake_channel *channel = container_of(work, struct fake_channel, work.work);
	struct list_head *node;

	while (!(READ_ONCE(stall) & BIT(channel - fake_channels))) {
		spin_lock_bh(&channel->lock);
		node = reorder ? channel->issued.prev : channel->issued.next;
		list_del_init(node);
		spin_unlock_bh(&channel->lock);
		if (node == &channel->issued)
			return;
		fake_complete(channel, container_of(node, struct fake_transfer, node));
		cond_resched();
	}
	queue_delayed_work(system_unbound_wq, &channel->work, 1);
}

/* sparse cannot follow a lock that is taken only sometimes, and kept past a return. */
static void fake_hold_prep_lock(struct fake_channel *channel, bool hold)
{
	if (!lock_in_prep)
		return;
	if (hold) {
		spin_lock_bh(&channel->prep_lock);
		__release(&channel->prep_lock);
	} else {
		__acquire(&channel->prep_lock);
		spin_unlock_bh(&channel->prep_lock);
	}
}

static dma_cookie_t fake_submit(struct dma_async_tx_descriptor *tx)
{
	struct fake_transfer *transfer = container_of(tx, struct fake_transfer, tx);
	struct fake_channel *channel = to_fake(tx->chan);

	fake_hold_prep_lock(channel, false);
	if (at_once) {
		fake_complete(channel, transfer);
	} else {
		spin_lock_bh(&channel->lock);
		list_add_tail(&transfer->node, &channel->submitted);
		spin_unlock_bh(&channel->lock);
	}
	return DMA_MIN_COOKIE;
}

static struct dma_async_tx_descriptor *fake_prep(struct dma_chan *chan, dma_addr_t dst,
						 dma_addr_t src, size_t length, unsigned long flags)
{
	struct fake_channel *channel = to_fake(chan);
	struct fake_transfer *transfer;

	might_sleep();
	if (WARN_ON(!length || !is_dma_copy_aligned(&fake_device, src, dst, length)) ||
	    length > max_length || atomic_read(&channel->used) >= descriptors)
		return NULL;
	transfer = kzalloc(sizeof(*transfer), GFP_KERNEL);
	if (!transfer)
		return NULL;
	atomic_inc(&channel->used);
	dma_async_tx_descriptor_init(&transfer->tx, chan);
	transfer->tx.tx_submit = fake_submit;
	transfer->src = src;
	transfer->dst = dst;
	transfer->length = length;
	fake_hold_prep_lock(channel, true);
	return &transfer->tx;
}

static void fake_issue_pending(struct dma_chan *chan)
{
	struct fake_channel *channel = to_fake(chan);

	spin_lock_bh(&channel->lock);
	list_splice_tail_init(&channel->submitted, &channel->issued);
	spin_unlock_bh(&channel->lock);
	queue_delayed_work(system_unbound_wq, &channel->work, 0);
}

static int fake_terminate(struct dma_chan *chan)
{
	struct fake_channel *channel = to_fake(chan);
	struct fake_transfer *transfer, *next;
	LIST_HEAD(dropped);

	if (no_terminate)
		return -EOPNOTSUPP;
	spin_lock_bh(&channel->lock);
	list_splice_init(&channel->submitted, &dropped);
	list_splice_init(&channel->issued, &dropped);
	spin_unlock_bh(&channel->lock);
	list_for_each_entry_safe(transfer, next, &dropped, node)
		fake_free(channel, transfer);
	terminations++;
	return 0;
}

static void fake_synchronize(struct dma_chan *chan)
{
	cancel_delayed_work_sync(&to_fake(chan)->work);
}

static void fake_release_channel(struct dma_chan *chan)
{
	WARN_ON(atomic_read(&to_fake(chan)->used));
}

static enum dma_status fake_status(struct dma_chan *chan, dma_cookie_t cookie,
				   struct dma_tx_state *state)
{
	return DMA_OUT_OF_ORDER;
}

static int fake_register(struct device *dev)
{
	int err = dma_set_mask(dev, DMA_BIT_MASK(64));

	if (err)
		return err;
	dma_cap_set(DMA_MEMCPY, fake_device.cap_mask);
	dma_cap_set(DMA_PRIVATE, fake_device.cap_mask);
	dma_cap_set(DMA_COMPLETION_NO_ORDER, fake_device.cap_mask);
	fake_device.dev = dev;
	fake_device.chancnt = 0;
	fake_device.device_prep_dma_memcpy = fake_prep;
	fake_device.device_issue_pending = fake_issue_pending;
	fake_device.device_terminate_all = fake_terminate;
	fake_device.device_synchronize = fake_synchronize;
	fake_device.device_free_chan_resources = fake_release_channel;
	fake_device.device_tx_status = fake_status;
	INIT_LIST_HEAD(&fake_device.channels);
	for (unsigned int i = 0; i < NR_CHANNELS; i++) {
		struct fake_channel *channel = &fake_channels[i];

		channel->chan = (struct dma_chan){ .device = &fake_device };
		INIT_DELAYED_WORK(&channel->work, fake_work);
		spin_lock_init(&channel->prep_lock);
		spin_lock_init(&channel->lock);
		INIT_LIST_HEAD(&channel->submitted);
		INIT_LIST_HEAD(&channel->issued);
		list_add_tail(&channel->chan.device_node, &fake_device.channels);
	}
	/* Unregistering warns if a client still holds a channel. */
	return dmaenginem_async_device_register(&fake_device);
}

static void fake_device_release(struct dma_device *device)
{
}

/* As idxd does for a work queue: having device_release, it may do so while a client holds on. */
static int fake_unplug(const char *value, const struct kernel_param *param)
{
	struct dma_chan *chan = &fake_channels[NR_CHANNELS - 1].chan;

	fake_device.device_release = fake_device_release;
	dma_async_device_channel_unregister(&fake_device, chan);
	fake_device.device_release = NULL;
	list_del(&chan->device_node);
	WARN_ON(chan->client_count);
	return 0;
}

module_param_call(unplug, fake_unplug, NULL, NULL, 0200);
MODULE_PARM_DESC(unplug, "Unregister the last channel; only once each time that it is bound");

static int fake_hide(const char *value, const struct kernel_param *param)
{
	static struct bus_dma_region ranges[3];
	u64 start, end;
	int err = kstrtou64(value, 0, &start);

	if (err)
		return err;
	end = start + SZ_16M;
	ranges[0] = (struct bus_dma_region){ .size = start };
	ranges[1] =
		(struct bus_dma_region){ .cpu_start = end, .dma_start = end, .size = BIT_ULL(48) };
	fake_device.dev->dma_range_map = start ? ranges : NULL;
	return 0;
}

module_param_call(hide, fake_hide, NULL, NULL, 0200);
MODULE_PARM_DESC(hide, "Leave the 16 MiB here out of its dma-ranges; set 0 before unbinding");

static int fake_platform_probe(struct platform_device *pdev)
{
	return fake_register(&pdev->dev);
}

static int fake_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return fake_register(&pdev->dev);
}

static const struct pci_device_id fake_pci_ids[] = { { PCI_DEVICE(PCI_VENDOR_ID_REDHAT, 5) }, {} };

static struct pci_driver fake_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = fake_pci_ids,
	.probe = fake_pci_probe,
};

static struct platform_driver fake_platform_driver = {
	.driver.name = KBUILD_MODNAME,
	.probe = fake_platform_probe,
};

static struct platform_device *fake_platform_device;

static int __init fake_init(void)
{
	int err;

	if (pci)
		return pci_register_driver(&fake_pci_driver);
	err = platform_driver_register(&fake_platform_driver);
	if (err)
		return err;
	fake_platform_device =
		platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(fake_platform_device))
		platform_driver_unregister(&fake_platform_driver);
	return PTR_ERR_OR_ZERO(fake_platform_device);
}

static void __exit fake_exit(void)
{
	if (pci) {
		pci_unregister_driver(&fake_pci_driver);
		return;
	}
	platform_device_unregister(fake_platform_device);
	platform_driver_unregister(&fake_platform_driver);
}

module_init(fake_init);
module_exit(fake_exit);

MODULE_DESCRIPTION("A dmaengine provider that acts like real ones, for Sluice's tests");
MODULE_LICENSE("GPL");

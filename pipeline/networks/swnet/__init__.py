"""Liu et al.'s SWNet, and the PSMNet that it is made from. Volumes are B x C x H x W x D, with the channels last."""

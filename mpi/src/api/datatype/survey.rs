//! Working out the layout of a new datatype, and storing it.

use crate::datatype::{Block, Datatype, Kind, Layout, Shape, TOO_LARGE, find, predefined};
use crate::error::{Class, Result, require};
use crate::ffi::{Integer, natural};
use crate::shortage::Shortage;
use crate::table::{Handle, Shared};

/// The least range that holds all the ranges that it has been shown.
#[derive(Clone, Copy, Default)]
struct Hull(Option<(isize, isize)>);

impl Hull {
    fn add(&mut self, low: isize, high: isize) {
        self.0 = Some(self.0.map_or((low, high), |(least, most)| (least.min(low), most.max(high))));
    }
}

/// Works out a layout from its parts, in order.
#[derive(Default)]
struct Survey {
    size: usize,
    elements: usize,
    align: u8,
    kind: Option<Kind>,
    data: Hull,
    bounds: Hull,
    /// The bounds of resized parts, which overrule the others.
    set_bounds: Hull,
    scattered: bool,
}

impl Survey {
    /// Adds `count` blocks of `length` elements each, `stride` apart, the first at `start`.
    fn add(
        &mut self,
        child: &Layout,
        start: isize,
        length: usize,
        count: usize,
        stride: isize,
    ) -> Result {
        if length == 0 || count == 0 {
            return Ok(());
        }
        let reaches = [(length, child.extent), (count, stride)]
            .map(|(times, step)| step.wrapping_mul(times as isize - 1));
        let low = reaches.iter().fold(start, |sum, reach| sum.wrapping_add(*reach.min(&0)));
        let high = reaches.iter().fold(start, |sum, reach| sum.wrapping_add(*reach.max(&0)));
        let cover = |hull: &mut Hull, from: isize, len: isize| {
            hull.add(low.wrapping_add(from), high.wrapping_add(from).wrapping_add(len));
        };
        if child.resized {
            cover(&mut self.set_bounds, child.lower, child.extent);
        }
        if child.size == 0 {
            return Ok(());
        }
        let block = child.bytes(length)?;
        let follows = self.data.0.is_none_or(|(_, end)| end == start.wrapping_add(child.first));
        self.scattered |=
            !(follows && child.is_one_run(block) && (count == 1 || stride == block as isize));
        cover(&mut self.bounds, child.lower, child.extent);
        cover(&mut self.data, child.first, child.span);
        self.size =
            block.checked_mul(count).and_then(|all| all.checked_add(self.size)).ok_or(TOO_LARGE)?;
        self.elements += child.elements * length * count;
        self.align = self.align.max(child.align);
        self.kind = Some(if self.kind.is_none_or(|kind| kind == child.kind) {
            child.kind
        } else {
            Kind::Opaque
        });
        Ok(())
    }

    /// Rounds the extent up as C does a struct's size.
    fn pad(&mut self) {
        if let Some((low, high)) = &mut self.bounds.0 {
            *high = high.wrapping_add(low.wrapping_sub(*high).rem_euclid(self.align.max(1).into()));
        }
    }

    fn store(&self, shape: Shape) -> Result<Shared<Datatype>> {
        let measure = |range: Option<(isize, isize)>| {
            range.map_or((0, 0), |(low, high)| (low, high.wrapping_sub(low)))
        };
        let ((lower, extent), (first, span)) =
            (measure(self.set_bounds.0.or(self.bounds.0)), measure(self.data.0));
        Shared::<Datatype>::make_room(Shortage::Objects);
        Shared::new_with(|handle| {
            Datatype::new(Layout {
                handle: handle.0,
                size: self.size,
                lower,
                extent,
                first,
                span,
                elements: self.elements,
                kind: self.kind.unwrap_or(Kind::Opaque),
                align: self.align,
                external: 0,
                dense: !self.scattered,
                contiguous: !self.scattered && extent == self.size as isize,
                resized: self.set_bounds.0.is_some(),
                shape,
            })
        })
    }
}

pub fn strided(
    child: &'static Layout,
    count: usize,
    length: usize,
    stride: isize,
) -> Result<Shared<Datatype>> {
    let mut survey = Survey::default();
    survey.add(child, 0, length, count, stride)?;
    survey.store(Shape::Strided { child, start: 0, block: child.bytes(length)?, stride })
}

/// `total` elements of a row, in runs of `tooth` that begin `pitch` apart, the first at `start`.
#[derive(Clone, Copy)]
pub struct Comb {
    pub start: usize,
    pub tooth: usize,
    pub pitch: usize,
    pub total: usize,
}

impl Comb {
    pub fn run(start: usize, total: usize) -> Self {
        Self { start, tooth: total.max(1), pitch: 0, total }
    }
}

/// A part of a row of `child`, within the bounds given.
pub fn framed(
    child: &'static Layout,
    part: Comb,
    lower: isize,
    extent: isize,
) -> Result<Shared<Datatype>> {
    let [start, stride] = [part.start, part.pitch].map(|it| child.extent.wrapping_mul(it as isize));
    let (whole, rest) = (part.total / part.tooth, part.total % part.tooth);
    let mut survey = Survey::default();
    survey.add(child, start, part.tooth, whole, stride)?;
    survey.add(child, start.wrapping_add(stride.wrapping_mul(whole as isize)), rest, 1, 0)?;
    survey.set_bounds = Hull(Some((lower, lower.wrapping_add(extent))));
    survey.store(Shape::Strided { child, start, block: child.bytes(part.tooth)?, stride })
}

/// A block's datatype, displacement in bytes, and length.
pub type Part = (Handle<Datatype>, isize, i64);

pub fn listed(
    count: usize,
    padded: bool,
    part: &dyn Fn(usize) -> Part,
) -> Result<Shared<Datatype>> {
    let (mut survey, mut filled) = (Survey::default(), 0);
    for (child, displacement, length) in (0..count).map(part) {
        let before = survey.size;
        survey.add(find(child)?, displacement, block_length(length)?, 1, 0)?;
        filled += usize::from(survey.size != before);
    }
    if padded {
        survey.pad();
    }
    let (made, mut size) = (survey.store(Shape::Blocks)?, 0);
    let mut parts = (0..count).map(part).filter_map(|(child, displacement, length)| {
        let (child, offset) = (find(child).unwrap_or(predefined::BYTE), size);
        size += child.size * length as usize;
        (size != offset).then_some(Block { child, displacement, offset })
    });
    made.set_blocks(filled, &mut parts).map(|()| made)
}

pub fn block_length(length: impl Integer) -> Result<usize> {
    require(length.wide() >= 0, Class::Arg, "a block length is negative").and(natural(length))
}

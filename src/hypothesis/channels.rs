//! Results of recordings whose audio channels were transcribed separately.

use super::{Segment, Transcript};
use crate::speakers::{label_for, number_of};

impl Transcript {
    /// Puts the results of a recording's audio `channels` together, in order of time. Each segment gets
    /// [its channel's label](Segment::channel), and each channel's speakers are numbered on from the one before.
    pub fn of_channels(channels: impl IntoIterator<Item = (String, Self)>) -> Self {
        let mut duration = 0.0;
        let segments = Segment::merge(channels.into_iter().map(|(label, channel)| {
            duration = channel.duration.max(duration);
            (Some(label), channel.segments)
        }));
        Self::new(duration, segments)
    }
}

impl Segment {
    /// Does what [`Transcript::of_channels`] does. A mix is one channel without a label.
    pub(crate) fn merge(channels: impl Iterator<Item = (Option<String>, Vec<Self>)>) -> Vec<Self> {
        let (mut all, mut numbered) = (Vec::new(), 0);
        for (channel, segments) in channels {
            // Each channel has numbered its own speakers from 1.
            let earlier = numbered;
            for mut segment in segments {
                segment.rename_speaker(|label| {
                    let number = earlier + number_of(label)?;
                    numbered = number.max(numbered);
                    (earlier > 0).then(|| label_for(number))
                });
                all.push(Self { channel: channel.clone(), ..segment });
            }
        }
        in_order(all)
    }

    /// Returns what `rewrite` makes of each audio channel's segments, in order of time.
    pub(crate) fn rewrite_channels(
        mut rest: Vec<Self>,
        rewrite: impl Fn(Vec<Self>) -> Vec<Self>,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        while let Some(channel) = rest.first().map(|first| first.channel.clone()) {
            let own = rewrite(rest.extract_if(.., |segment| segment.channel == channel).collect());
            all.extend(own.into_iter().map(|segment| Self { channel: channel.clone(), ..segment }));
        }
        in_order(all)
    }
}

fn in_order(mut segments: Vec<Segment>) -> Vec<Segment> {
    segments.sort_by(|a, b| a.start.total_cmp(&b.start));
    segments
}

//! Draws a chart with plotters.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::scale::{Scale, plain};
use super::{Chart, Mark, Point, Series};

/// Plotters draws at whole coordinates, so lines are smooth only with several of them to a pixel.
const FINE: i32 = 4;
const TEXT: i32 = 13 * FINE;
/// The width of an average character of [`TEXT`].
const CHARACTER: i32 = 7 * FINE;
const LEGEND_ROW: i32 = 20 * FINE;
const SWATCH: i32 = 26 * FINE;
const LINE: u32 = 2 * FINE as u32;
const THIN: u32 = FINE as u32;
/// The share of a category's room that its marks take.
const BREADTH: f64 = 0.76;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);

/// Okabe and Ito's colours, without the yellow that is too pale on white.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x00, 0x00, 0x00),
];
const DASHES: [&str; 6] = ["none", "32 12", "8 10", "40 10 8 10", "18 18", "56 12"];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
type At = (i32, i32);

pub(super) fn svg(chart: &Chart) -> String {
    let series = placed(chart);
    let points = || series.iter().flat_map(|series| &series.points);
    let x = Scale::new(&chart.x, points().map(|point| point.x));
    let y = Scale::new(&chart.y, points().flat_map(|point| point.range.map_or([point.y; 2], Into::into)));
    let width = FINE * if chart.wide { 1140 } else { 560 };
    let rows = chart.x.categories.len() as i32;
    let horizontal = chart.horizontal || rows * (x.widest() as i32 + 1) * CHARACTER > width - 90 * FINE;
    let legend = legend_places(&series, width);
    let top = 32 * FINE + LEGEND_ROW + legend.last().map_or(0, |(_, at)| at.1);
    let side_by_side = series.iter().filter(|series| is_dodged(chart, series)).count() as i32;
    let row = (12 * side_by_side + 8).max(match rows {
        ..=12 => 34,
        13..=48 => 22,
        _ => 15,
    });
    let height = top + FINE * if horizontal { (rows * row).max(80) + 54 } else { 290 };

    let mut svg = String::new();
    let draw = |area: Area<'_>| -> Drawn {
        area.fill(&WHITE)?;
        let title = font(15 * FINE, FontStyle::Bold);
        area.draw_text(&plain(&chart.title, (width / CHARACTER) as usize * 9 / 10), &title, (10 * FINE, 16 * FINE))?;
        for &(index, (left, down)) in &legend {
            draw_legend_entry(&area, &series[index], index, (left, down + 40 * FINE))?;
        }
        let plot = Plot::new(&area, chart, (x, y), horizontal, top)?;
        if side_by_side > 1 {
            plot.shade_alternate_categories(rows)?;
        }
        let mut slot = 0;
        for (index, series) in series.iter().enumerate() {
            let dodged = is_dodged(chart, series) && series.mark == Mark::Bars;
            let breadth = BREADTH / f64::from(if dodged { side_by_side } else { 1 });
            let shift = if dodged { (f64::from(slot) + 0.5) * breadth - BREADTH / 2.0 } else { 0.0 };
            slot += i32::from(dodged);
            plot.draw(series, index, (shift, breadth), rows == 0)?;
        }
        area.present()
    };
    draw(SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area())
        .expect("drawing into a string cannot fail");

    let size = |scale| format!(r#"<svg width="{}" height="{}""#, width / scale, height / scale);
    (0..series.len()).fold(svg.replacen(&size(1), &size(FINE), 1), dashed)
}

/// The series as they are drawn: each bar has the range that it covers, and estimates that share a category stand
/// side by side around its middle.
fn placed(chart: &Chart) -> Vec<Series> {
    let mut series = chart.series.clone();
    let mut tops = Vec::new();
    for bars in series.iter_mut().filter(|series| series.mark == Mark::Bars) {
        tops.resize(tops.len().max(bars.points.len()), 0.0);
        for (point, top) in bars.points.iter_mut().zip(&mut tops).filter(|(point, _)| point.y.is_finite()) {
            point.range = Some((*top, *top + point.y));
            *top += if chart.stacked { point.y } else { 0.0 };
        }
    }
    let estimates = series.iter_mut().filter(|series| series.mark == Mark::Estimates && is_dodged(chart, series));
    let mut points: Vec<_> = estimates.flat_map(|series| &mut series.points).collect();
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    for neighbours in points.chunk_by_mut(|a, b| a.x == b.x) {
        let count = neighbours.len() as f64;
        for (slot, point) in neighbours.iter_mut().enumerate() {
            point.x += (slot as f64 - (count - 1.0) / 2.0) * (BREADTH / count).min(0.25);
        }
    }
    series
}

/// Whether a series stands beside others within each category.
fn is_dodged(chart: &Chart, series: &Series) -> bool {
    let among_categories = series.mark == Mark::Estimates && !chart.x.categories.is_empty();
    !series.points.is_empty() && (among_categories || (series.mark == Mark::Bars && !chart.stacked))
}

fn font(size: i32, style: FontStyle) -> TextStyle<'static> {
    // The SVG back end divides sizes by this.
    let font = FontDesc::new(FontFamily::Name("Helvetica, Arial, sans-serif"), f64::from(size) * 1.24, style);
    font.color(&INK).pos(Pos::new(HPos::Left, VPos::Center))
}

fn legend_label(series: &Series) -> String {
    plain(&series.label, 64)
}

/// Each series that the legend names, with its place there. The legend lies above the plot, where it hides nothing.
fn legend_places(series: &[Series], width: i32) -> Vec<(usize, At)> {
    let named = series.iter().enumerate().filter(|(_, series)| !series.label.is_empty() && !series.points.is_empty());
    let (mut left, mut down) = (10 * FINE, 0);
    let place = |(index, series)| {
        let needs = SWATCH + (legend_label(series).chars().count() as i32 + 2) * CHARACTER;
        if left + needs > width && left > 10 * FINE {
            (left, down) = (10 * FINE, down + LEGEND_ROW);
        }
        left += needs;
        (index, (left - needs, down))
    };
    named.map(place).collect()
}

fn draw_legend_entry(area: &Area<'_>, series: &Series, index: usize, (x, y): At) -> Drawn {
    let end = x + SWATCH - 4 * FINE;
    match series.mark {
        Mark::Line | Mark::Steps => area.draw(&PathElement::new([(x, y), (end, y)], line_style(index)))?,
        Mark::Points | Mark::Estimates => draw_marker(area, (end - 6 * FINE, y), index, 4 * FINE)?,
        Mark::Bars | Mark::Spans => {
            area.draw(&Rectangle::new([(end - 12 * FINE, y - 6 * FINE), (end, y + 6 * FINE)], fill(series, index)))?;
        }
    }
    area.draw_text(&legend_label(series), &font(TEXT, FontStyle::Normal), (x + SWATCH, y))
}

fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

/// Spans are pale, so that marks show on them. Once the colours have run out, they come again paler.
fn fill(series: &Series, index: usize) -> ShapeStyle {
    let strength = if series.mark == Mark::Spans { 0.25 } else { 1.0 };
    colour(index).mix(strength / (1 + index / COLOURS.len()) as f64).filled()
}

/// No two series have the same colour and width, by which [`dashed`] finds their lines.
fn line_style(index: usize) -> ShapeStyle {
    colour(index).stroke_width(LINE + (index / COLOURS.len()) as u32)
}

/// Dashes a series' lines. Plotters would draw each dash as an element of its own, which makes a noisy line huge.
fn dashed(svg: String, index: usize) -> String {
    let RGBColor(red, green, blue) = colour(index);
    let style =
        format!(r##"stroke="#{red:02X}{green:02X}{blue:02X}" stroke-width="{}""##, line_style(index).stroke_width);
    let dashes = DASHES[index % DASHES.len()];
    svg.replace(&style, &format!(r#"{style} stroke-linejoin="round" stroke-dasharray="{dashes}""#))
}

fn draw_marker(area: &Area<'_>, (x, y): At, index: usize, size: i32) -> Drawn {
    let (style, wide) = (colour(index).filled(), size * 5 / 4);
    match index % 5 {
        0 => area.draw(&Circle::new((x, y), size, style)),
        1 => area.draw(&Rectangle::new([(x - size, y - size), (x + size, y + size)], style)),
        2 => area.draw(&TriangleMarker::new((x, y), wide, style)),
        3 => area.draw(&Polygon::new([(x - wide, y), (x, y - wide), (x + wide, y), (x, y + wide)], style)),
        _ => area.draw(&Cross::new((x, y), size.max(3 * FINE), colour(index).stroke_width(LINE - 1))),
    }
}

/// The part of a chart within its axes.
struct Plot<'a, 'b> {
    area: &'a Area<'b>,
    coordinates: Cartesian2d<Scale, Scale>,
    scales: (Scale, Scale),
    horizontal: bool,
}

impl<'a, 'b> Plot<'a, 'b> {
    /// Draws the axes.
    fn new(
        area: &'a Area<'b>,
        chart: &Chart,
        scales: (Scale, Scale),
        horizontal: bool,
        top: i32,
    ) -> Result<Self, DrawingAreaErrorKind<std::io::Error>> {
        let (x, y) = scales.clone();
        let (across, up, labels) = if horizontal {
            (y, x.reversed(), (&*chart.y.label, ""))
        } else {
            (x, y, (&*chart.x.label, &*chart.y.label))
        };
        let mut context = ChartBuilder::on(area)
            .margin(8 * FINE)
            .margin_top(top + 4 * FINE)
            .margin_right(22 * FINE)
            .x_label_area_size(42 * FINE)
            .y_label_area_size(up.widest() as i32 * CHARACTER + FINE * if horizontal { 14 } else { 34 })
            .build_cartesian_2d(across, up)?;
        let mut mesh = context.configure_mesh();
        match (chart.x.categories.is_empty(), horizontal) {
            (true, _) => &mut mesh,
            (false, true) => mesh.disable_y_mesh(),
            (false, false) => mesh.disable_x_mesh(),
        };
        mesh.bold_line_style(RGBColor(0xE4, 0xE4, 0xE4).stroke_width(THIN))
            .axis_style(RGBColor(0x77, 0x77, 0x77).stroke_width(THIN))
            .set_all_tick_mark_size(4 * FINE)
            .label_style(font(12 * FINE, FontStyle::Normal))
            .axis_desc_style(font(TEXT, FontStyle::Normal))
            .x_desc(plain(labels.0, 70))
            .y_desc(plain(labels.1, 44))
            .draw()?;
        Ok(Plot { area, coordinates: context.as_coord_spec().clone(), scales, horizontal })
    }

    fn at(&self, x: f64, y: f64) -> At {
        self.coordinates.translate(&if self.horizontal { (y, x) } else { (x, y) })
    }

    /// Shows which marks belong to which category.
    fn shade_alternate_categories(&self, count: i32) -> Drawn {
        (1..count).step_by(2).map(f64::from).try_for_each(|middle| {
            let corners = [self.at(middle - 0.5, f64::MIN), self.at(middle + 0.5, f64::MAX)];
            self.area.draw(&Rectangle::new(corners, INK.mix(0.045).filled()))
        })
    }

    /// Draws a series, `shift` from the middle of each category and in `breadth` of its room.
    fn draw(&self, series: &Series, index: usize, (shift, breadth): (f64, f64), continuous: bool) -> Drawn {
        let drawable = |point: &&Point| self.scales.0.can_draw(point.x) && self.scales.1.can_draw(point.y);
        let points: Vec<_> = series.points.iter().filter(drawable).collect();
        let places: Vec<At> = points.iter().map(|point| self.at(point.x + shift, point.y)).collect();
        let ranges = points.iter().filter_map(|point| Some((point.x + shift, point.range?)));
        let line = |path: &[At]| self.area.draw(&PathElement::new(thinned(path), line_style(index)));
        let markers = |size| places.iter().try_for_each(|&at| draw_marker(self.area, at, index, size));
        match series.mark {
            Mark::Line | Mark::Steps if places.len() == 1 => markers(4 * FINE),
            Mark::Line => line(&places),
            Mark::Steps => {
                let corners = places.windows(2).flat_map(|pair| [pair[0], (pair[1].0, pair[0].1)]);
                line(&corners.chain(places.last().copied()).collect::<Vec<_>>())
            }
            Mark::Points => markers(if places.len() > 200 { 5 * FINE / 2 } else { 4 * FINE }),
            Mark::Estimates => {
                if continuous {
                    line(&places)?;
                }
                let (dx, dy) = if self.horizontal { (0, 4 * FINE) } else { (4 * FINE, 0) };
                for (x, (low, high)) in ranges {
                    let (a, b) = (self.at(x, low), self.at(x, high));
                    let cap = |(x, y): At| [(x - dx, y - dy), (x + dx, y + dy), (x, y)];
                    let path = [&cap(a)[..], &[b], &cap(b)].concat();
                    self.area.draw(&PathElement::new(path, colour(index).stroke_width(THIN + 2)))?;
                }
                markers(7 * FINE / 2)
            }
            Mark::Bars | Mark::Spans => ranges.into_iter().try_for_each(|(x, (from, to))| {
                let (a, b) = (self.at(x - breadth / 2.0, from), self.at(x + breadth / 2.0, to));
                // However short a span is, it happened.
                let least = if series.mark == Mark::Spans { FINE } else { 0 };
                let corner = (a.0.min(b.0), a.1.min(b.1));
                // A sliver of a gap parts it from the next.
                let other = ((a.0.max(b.0) - least).max(corner.0 + least), a.1.max(b.1).max(corner.1 + least));
                self.area.draw(&Rectangle::new([corner, other], fill(series, index)))
            }),
        }
    }
}

/// The first, lowest, highest and last point in each column of pixels, which look the same as all of them.
fn thinned(path: &[At]) -> Vec<At> {
    let outline = |column: &[At]| {
        let by_height = |index: &usize| column[*index].1;
        let (low, high) = ((0..column.len()).min_by_key(by_height), (0..column.len()).max_by_key(by_height));
        let mut kept = [0, low.unwrap_or(0), high.unwrap_or(0), column.len() - 1];
        kept.sort_unstable();
        kept.map(|index| column[index])
    };
    let mut kept: Vec<At> = path.chunk_by(|a, b| a.0 / FINE == b.0 / FINE).flat_map(outline).collect();
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_estimates_that_share_a_category_leave_its_middle() {
        let chart = Chart::new("c", "", "", "").categories(["a", "b"]);
        let chart = chart.estimates("1", [(0.0, 1.0, None), (1.0, 1.0, None)]).estimates("2", [(0.0, 1.0, None)]);
        let across: Vec<_> = placed(&chart).iter().flat_map(|series| &series.points).map(|point| point.x).collect();
        assert_eq!(across, [-0.125, 1.0, 0.125]);
    }
}

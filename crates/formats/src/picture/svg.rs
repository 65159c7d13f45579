//! A small picture as SVG, laid out by Fruchterman and Reingold's forces.

use std::fmt::{self, Write};

use super::{Edge, Markup, Picture, label};

const MOST_VERTICES: usize = 100;
const ROUNDS: usize = 300;
/// The length that an edge tends to, in pixels.
const SPACING: f64 = 90.0;
const RADIUS: f64 = 6.0;
const LONGEST_LABEL: usize = 24;

type Point = [f64; 2];

fn between(from: Point, to: Point) -> (Point, f64) {
    let step = [to[0] - from[0], to[1] - from[1]];
    (step, step[0].hypot(step[1]).max(0.01))
}

fn moved(from: Point, step: Point, times: f64) -> Point {
    [from[0] + step[0] * times, from[1] + step[1] * times]
}

fn short(text: &str) -> String {
    let more = text.chars().nth(LONGEST_LABEL).map(|_| '…');
    Markup(&String::from_iter(text.chars().take(LONGEST_LABEL).chain(more))).to_string()
}

impl Picture {
    /// Draws it, unless it has no vertices or over 100.
    pub fn to_svg(&self) -> Option<String> {
        let mut svg = String::new();
        let is_small = (1..=MOST_VERTICES).contains(&self.vertices.len());
        (is_small && self.write_svg(&self.layout(), &mut svg).is_ok()).then_some(svg)
    }

    fn layout(&self) -> Vec<Point> {
        // A sunflower's spiral starts them apart, and the same way every time.
        let seed = |nth: usize| {
            let (sin, cos) = (nth as f64 * 2.4).sin_cos();
            moved([0.0; 2], [cos, sin], SPACING * (nth as f64).sqrt())
        };
        let mut points = Vec::from_iter((0..self.vertices.len()).map(seed));
        for round in 0..ROUNDS {
            // A pull to the centre keeps parts that are not joined in sight.
            let mut forces =
                Vec::from_iter(points.iter().map(|&point| moved([0.0; 2], point, -0.6)));
            for (force, &point) in forces.iter_mut().zip(&points) {
                for (step, distance) in points.iter().map(|&other| between(other, point)) {
                    *force = moved(*force, step, (SPACING / distance).powi(2));
                }
            }
            for &Edge { ends: [from, to], .. } in &self.edges {
                let (step, distance) = between(points[from], points[to]);
                forces[from] = moved(forces[from], step, distance / SPACING);
                forces[to] = moved(forces[to], step, -distance / SPACING);
            }
            let heat = SPACING * (1.0 - round as f64 / ROUNDS as f64).powi(2);
            for (point, force) in points.iter_mut().zip(forces) {
                *point = moved(*point, force, (heat / between([0.0; 2], force).1).min(1.0));
            }
        }
        points
    }

    fn write_svg(&self, points: &[Point], svg: &mut String) -> fmt::Result {
        let span = |axis: usize, margin: f64| {
            let all = points.iter().map(|point| point[axis]);
            let least = all.clone().fold(f64::MAX, f64::min) - margin;
            (least, all.fold(f64::MIN, f64::max) + margin - least)
        };
        let ((left, width), (top, height)) = (span(0, SPACING), span(1, 30.0));
        write!(
            svg,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='{left:.0} {top:.0} {width:.0} \
             {height:.0}' width='{width:.0}' style='max-width:100%' font-family='sans-serif' \
             font-size='12' text-anchor='middle' fill='currentColor'><marker id='atomlane-arrow' \
             viewBox='0 0 8 8' refX='8' refY='4' markerWidth='8' markerHeight='8' orient='auto'>\
             <path d='M0 0L8 4L0 8z' fill='gray'/></marker>"
        )?;
        for Edge { ends, label, is_directed } in &self.edges {
            let ([x1, y1], to) = (points[ends[0]], points[ends[1]]);
            let (step, distance) = between([x1, y1], to);
            let [x2, y2] = moved(to, step, -RADIUS / distance);
            let [x, y] = moved([x1, y1], step, 0.5);
            let arrow = if *is_directed { " marker-end='url(#atomlane-arrow)'" } else { "" };
            let y = if ends[0] == ends[1] { y + 3.0 * RADIUS } else { y };
            write!(
                svg,
                "<path d='M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}' stroke='gray'{arrow}/>\
                 <text x='{x:.1}' y='{y:.1}' font-size='9' opacity='0.7'>{}</text>",
                short(label)
            )?;
        }
        for (atom, &[x, y]) in self.vertices.iter().zip(points) {
            let (of_type, name) = (atom.atom_type(), label(atom));
            let colour = if of_type.is_link() { "darkorange" } else { "steelblue" };
            write!(
                svg,
                "<g><title>{of_type} {}</title><circle cx='{x:.1}' cy='{y:.1}' r='{RADIUS}' \
                 fill='{colour}'/><text x='{x:.1}' y='{:.1}'>{}</text></g>",
                Markup(name),
                y - 2.0 * RADIUS,
                short(name)
            )?;
        }
        svg.write_str("</svg>")
    }
}

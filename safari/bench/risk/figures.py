from safari.fitting.risk.figures import ScoreFigures

Figures = ScoreFigures

mod engines;
mod footprints;
mod hosts;
mod published;
mod readings;
